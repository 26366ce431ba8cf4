package ingress

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// longestUser is the most bytes of a user id that are kept. A longer one ends in a hash of the whole.
const longestUser = 200

// caller is who is calling, and the policy that was in force when they did.
type caller struct {
	policy *policy.Policy
	key    *policy.Key // nil on a keyless API
	owner  work.Owner
	tier   *policy.Tier
	// namedInBody says that the user's id did not come in a header.
	namedInBody bool
}

func (x *exchange) authenticate(state *control.State) *apierror.Problem {
	x.policy = state.Policy
	if state.Keyless {
		return x.guard(x.policy)
	}
	bearer, apiKey := "", x.request.Get("X-Api-Key")
	if scheme, token, _ := strings.Cut(x.request.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		bearer = strings.TrimSpace(token)
	}
	for _, secret := range []string{bearer, apiKey} { // Claude Code may send both, with only one of them ours
		if secret != "" && x.key == nil {
			x.key = state.Authenticate(secret)
		}
	}
	switch {
	case x.key != nil:
		x.owner.Key = x.key.Name
		return nil
	case bearer == "" && apiKey == "":
		return apierror.Newf(apierror.InvalidAPIKey, "No API key was given. Send your Sluice key as `Authorization: Bearer KEY` or `x-api-key: KEY`.")
	default:
		return apierror.Newf(apierror.InvalidAPIKey, "This API key is unknown or has been revoked. Use a Sluice key, not the provider's.")
	}
}

// identify settles the user and the tier. Only a backend that speaks for its own users is believed about them.
func (x *exchange) identify(bodyUser string) {
	if x.key != nil && !x.key.NamesUsers {
		x.owner.User, x.tier = x.key.Name, x.policy.Tier(x.key.Tier)
		return
	}
	ownTier := "open"
	if x.key != nil {
		ownTier = x.key.Tier
	}
	headerUser := x.request.Get("X-User-Id")
	x.owner.User, x.namedInBody = userID(cmp.Or(headerUser, bodyUser, "anonymous")), headerUser == "" && bodyUser != ""
	x.tier = x.policy.Tier(cmp.Or(x.request.Get("X-User-Tier"), ownTier))
}

// userID makes any bytes a short valid text, keeping different ids different.
func userID(id string) string {
	if len(id) <= longestUser && utf8.ValidString(id) {
		return strings.Clone(id) // it may be a part of a large body
	}
	return strings.ToValidUTF8(id[:min(len(id), longestUser/2)], "?") + "~" + store.SubjectHash(id)
}

func (c *caller) mayUse(model string) bool { return c.key == nil || c.key.Allows(model) }
