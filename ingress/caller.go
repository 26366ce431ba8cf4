package ingress

import (
	"cmp"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Caller is the sender of a request, whose key has been checked.
type Caller struct {
	// Policy is the one in force when the request arrived. It holds for the whole request, even across a reload.
	Policy *policy.Policy
	// Key is nil on a keyless API.
	Key *policy.Key
	// KeyGeneration keeps the jobs of a revoked key from a later key of the same name.
	KeyGeneration work.Generation
	// User and Tier are whom the caller says that it speaks for, and may be empty.
	// They are believed only from a key with names_users, or on a keyless API.
	User, Tier string

	lapsedKey string // the name of the key that it was refused with, for having expired or been rotated
}

// identity is whom a request counts against.
type identity struct {
	owner work.Owner
	tier  *policy.Tier
	// unknownTier is the tier that the caller named, if the policy lacks it.
	unknownTier string
	// namedInBody says that the user's id came from the request's body, and not from the Caller.
	namedInBody bool
}

// identify settles the user and the tier. bodyUser is the user that the request's body names, if any.
func (c Caller) identify(bodyUser string) identity {
	keyName, defaultTier := "", "open"
	if c.Key != nil {
		keyName, defaultTier = c.Key.Name, c.Key.Tier
		if !c.Key.NamesUsers { // the key is its own only user
			return identity{owner: work.Owner{Key: keyName, User: keyName}, tier: c.Policy.Tier(defaultTier)}
		}
	}
	tier := cmp.Or(c.Tier, defaultTier)
	who := identity{
		owner:       work.Owner{Key: keyName, User: store.UserID(cmp.Or(c.User, bodyUser, "anonymous"))},
		tier:        c.Policy.UserTier(keyName, tier),
		namedInBody: c.User == "" && bodyUser != "",
	}
	if who.tier.Name != tier {
		who.unknownTier = tier
	}
	return who
}

// jobTier returns the tier to store with a job. An unknown one is stored as none, which is as unknown to every policy.
func (who identity) jobTier() string {
	if who.unknownTier != "" {
		return ""
	}
	return who.tier.Name
}

func (who identity) inBackground(p *policy.Policy) bool {
	return p.InBackground(who.owner.Key, who.jobTier())
}

// batchOwner is whose files and batches the caller sees: its key's, whichever user it speaks for.
func (c Caller) batchOwner() batch.Owner {
	if c.Key == nil {
		return batch.Owner{}
	}
	return batch.Owner{Key: c.Key.Name, Generation: c.KeyGeneration}
}

func (c Caller) mayUse(model string) bool { return c.Key == nil || c.Key.Allows(model) }
