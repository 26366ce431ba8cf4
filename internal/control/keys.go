package control

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

// CreateKey stores a key, and returns its secret, which cannot be had again. The key's Hash is ignored.
func (c *Control) CreateKey(ctx context.Context, key policy.Key) (secret string, err error) {
	secret = "sk-sluice-" + rand.Text()
	key.Hash = policy.HashKey(secret)
	file, _ := c.sources()
	checked, err := file.NewKey(key)
	if err != nil {
		return "", invalidf("cannot create the key: %v", err)
	}
	err = c.change(ctx, func(r *record, _ bool) error {
		switch i := r.keyIndex(key.Name); {
		case i >= 0 && r.Keys[i].SecretHash == key.Hash: // an earlier try got through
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

// RevokeKey removes a created key. Its pauses stay, so that revoking releases none of its queued jobs.
func (c *Control) RevokeKey(ctx context.Context, name string) error {
	file, _ := c.sources()
	return c.change(ctx, func(r *record, retried bool) error {
		switch i := r.keyIndex(name); {
		case i >= 0:
			r.Keys = slices.Delete(r.Keys, i, i+1)
		case retried: // an earlier try got through
		case file.Keys[name] != nil:
			return invalidf("key %q is in the policy file: remove it there, or pause it", name)
		default:
			return invalidf("there is no key named %.200q: `sluice keys list` shows them", name)
		}
		return nil
	})
}

// KeyInfo is a key and where it comes from. Its Hash is empty.
type KeyInfo struct {
	policy.Key

	Source  Source
	Created time.Time // zero for a key of the policy file
	// Shadowed marks a created key that does not work, because the file has one of the same name.
	Shadowed bool
}

// Source says where a key is kept.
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
		info.Hash = ""
		keys = append(keys, info)
	}
	for _, stored := range r.Keys {
		keys = append(keys, KeyInfo{Key: policy.Key(stored.KeyJSON), Source: Created, Created: stored.Created, Shadowed: file.Keys[stored.Name] != nil})
	}
	slices.SortStableFunc(keys, func(a, b KeyInfo) int { return strings.Compare(a.Name, b.Name) })
	return keys
}
