package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

// CreateKey stores a key, and returns its secret, which cannot be had again. The key's Hash is ignored.
func (c *Control) CreateKey(ctx context.Context, key policy.Key) (secret string, err error) {
	if key.Expired(time.Now()) {
		return "", invalidf("expires is in the past, so the key would never work: give a later date")
	}
	secret, key.Hash = newSecret()
	file, _ := c.sources()
	err = c.change(ctx, func(r *record, _ bool) error {
		checked, err := r.addTeams(file).NewKey(key)
		if err != nil {
			return invalidf("cannot create the key: %v", err)
		}
		switch i := r.keyIndex(key.Name); {
		case i >= 0 && r.Keys[i].policyKey().Hash == key.Hash: // an earlier try got through
		case i >= 0 || file.Keys[key.Name] != nil:
			return invalidf("a key named %q already exists: choose another name", key.Name)
		case len(r.Keys) >= policy.MaxKeys:
			return invalidf("there are already %d created keys: revoke some, or let one key name its users", policy.MaxKeys)
		default:
			r.Keys = append(r.Keys, newStoredKey(*checked, time.Now()))
			r.Keyed = true
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// UpdateKey changes the settings of a created key. edit is given the latest ones, and may run several times.
func (c *Control) UpdateKey(ctx context.Context, name string, edit func(*policy.Key)) (updated KeyInfo, err error) {
	file, _ := c.sources()
	err = c.changeKey(ctx, name, "change it there", func(stored *storedKey, p *policy.Policy) error {
		key := stored.policyKey()
		edit(key)
		checked, err := p.NewKey(*key)
		if err != nil {
			return invalidf("cannot update the key: %v", err)
		}
		stored.set(*checked)
		updated = stored.info(file)
		return nil
	})
	return updated, err
}

// changeKey edits a created key, under a policy that has the created teams.
// inFile says how to do the same to a key of the policy file.
func (c *Control) changeKey(ctx context.Context, name, inFile string, edit func(*storedKey, *policy.Policy) error) error {
	file, _ := c.sources()
	if file.Keys[name] != nil {
		return invalidf("key %q is in the policy file: %s, and Sluice reads it within a second", name, inFile)
	}
	return c.change(ctx, func(r *record, _ bool) error {
		i := r.keyIndex(name)
		if i < 0 {
			return noSuchKey(name)
		}
		return edit(&r.Keys[i], r.addTeams(file))
	})
}

// RevokeKey removes a created key, and ends its generation, so that its jobs pass to no later key of its name.
// Its pauses stay.
func (c *Control) RevokeKey(ctx context.Context, name string) error {
	file, _ := c.sources()
	return c.change(ctx, func(r *record, retried bool) error {
		switch i := r.keyIndex(name); {
		case i >= 0:
			r.Keys = slices.Delete(r.Keys, i, i+1)
			if file.Keys[name] == nil { // or else it was shadowed, and the jobs are the file key's
				r.retire(name, file, time.Now())
			}
		case retried: // an earlier try got through
		case file.Keys[name] != nil:
			return invalidf("key %q is in the policy file: remove it there, or pause it", name)
		default:
			return noSuchKey(name)
		}
		return nil
	})
}

func noSuchKey(name string) error {
	return invalidf("there is no key named %.200q: `sluice keys list` shows them", name)
}

// KeyInfo is a key and where it comes from. Its Hash is empty, and its Webhook is redacted.
type KeyInfo struct {
	policy.Key

	Source  Source
	Created time.Time // zero for a key of the policy file
	// OverlapEnds is when the secret before the last rotation stops working, or stopped.
	OverlapEnds time.Time
	// Shadowed marks a created key that does not work, because the file has one of the same name.
	Shadowed bool
}

// Source says where a key or a team is kept.
type Source string

// The sources.
const (
	FromPolicy Source = "policy"
	Created    Source = "created"
)

// Keys lists the file's keys and the created ones, by name.
func (c *Control) Keys() []KeyInfo {
	file, r := c.sources()
	keys := []KeyInfo{}
	for _, key := range file.Keys {
		info := KeyInfo{Key: *key, Source: FromPolicy}
		info.Hash, info.Webhook = "", key.Webhook.Redacted()
		keys = append(keys, info)
	}
	for _, stored := range r.Keys {
		keys = append(keys, stored.info(file))
	}
	slices.SortStableFunc(keys, func(a, b KeyInfo) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

func (k *storedKey) info(file *policy.Policy) KeyInfo {
	info := KeyInfo{Key: policy.Key(k.KeyJSON), Source: Created, Created: k.Created, Shadowed: file.Keys[k.Name] != nil}
	info.Webhook = k.Webhook.Redacted()
	if len(k.OldSecrets) > 0 {
		info.OverlapEnds = k.OldSecrets[0].Ends
	}
	return info
}
