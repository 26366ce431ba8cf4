package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxPauses     = 1000
	maxTargetSize = 4096
	maxRecordSize = 900 << 10 // within a stock server's max_payload
	// changeTimeout outlasts an election.
	changeTimeout = 15 * time.Second
)

func mistake(format string, args ...any) error {
	return apierror.Newf(apierror.InvalidRequest, format, args...)
}

// CreateKey stores a key, and returns its secret, which cannot be had again. The key's Hash is ignored.
func (c *Control) CreateKey(ctx context.Context, key policy.Key) (secret string, err error) {
	secret = "sk-sluice-" + rand.Text()
	key.Hash = policy.HashKey(secret)
	file, _ := c.sources()
	checked, err := file.NewKey(key)
	if err != nil {
		return "", mistake("cannot create the key: %v", err)
	}
	err = c.change(ctx, func(r *record, _ bool) error {
		switch i := r.keyIndex(key.Name); {
		case i >= 0 && r.Keys[i].Hash == key.Hash: // an earlier try got through
		case i >= 0 || file.Keys[key.Name] != nil:
			return mistake("a key named %q already exists: choose another name", key.Name)
		case len(r.Keys) >= policy.MaxKeys:
			return mistake("there are already %d created keys: revoke some, or let one key name its users", policy.MaxKeys)
		default:
			r.Keys, r.Keyed = append(r.Keys, storeKey(checked, time.Now())), true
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
		case retried:
		case file.Keys[name] != nil:
			return mistake("key %q is in the policy file: remove it there, or pause it", name)
		default:
			return mistake("there is no key named %.200q: `sluice keys list` shows them", name)
		}
		return nil
	})
}

// Pause holds back the jobs of a model, a key or a user. Pausing twice is no mistake.
func (c *Control) Pause(ctx context.Context, target work.Selector) error {
	if err := checkShape(target); err != nil {
		return err
	}
	return c.change(ctx, func(r *record, _ bool) error {
		if slices.Contains(r.Pauses, target) {
			return nil
		}
		if len(r.Pauses) >= maxPauses {
			return mistake("there are already %d pauses: resume some, or pause a whole key", maxPauses)
		}
		r.Pauses = append(r.Pauses, target)
		return c.State().checkExists(target)
	})
}

// Resume ends a pause.
func (c *Control) Resume(ctx context.Context, target work.Selector) error {
	if err := checkShape(target); err != nil {
		return err
	}
	return c.change(ctx, func(r *record, retried bool) error {
		if i := slices.Index(r.Pauses, target); i >= 0 {
			r.Pauses = slices.Delete(r.Pauses, i, i+1)
		} else if !retried {
			return mistake("that is not paused: `sluice status` shows what is")
		}
		return nil
	})
}

func checkShape(t work.Selector) error {
	switch {
	case (t.Model == "") == (t.Key == "" && t.User == ""):
		return mistake("name either a model, or a key, or a user with its key")
	case len(t.Model)+len(t.Key)+len(t.User) > maxTargetSize:
		return mistake("the name is longer than %d bytes: copy it from `sluice status`", maxTargetSize)
	case !utf8.ValidString(t.Model) || !utf8.ValidString(t.Key) || !utf8.ValidString(t.User):
		return mistake("the name is not UTF-8 text: copy it from `sluice status`")
	}
	return nil
}

// checkExists keeps a mistyped name from passing for a pause that works.
func (s *State) checkExists(t work.Selector) error {
	switch {
	case t.Model != "" && s.Policy.Model(t.Model) == nil:
		return mistake("there is no model named %q: `sluice status` shows them", t.Model)
	case t.Key != "" && s.Policy.Keys[t.Key] == nil:
		return mistake("there is no key named %q: `sluice keys list` shows them", t.Key)
	case t.User != "" && t.Key == "" && !s.Keyless:
		return mistake("each key has its own users: name the key of user %q too", t.User)
	}
	return nil
}

// change edits the record, and returns once this process's State shows the result.
// edit may run several times; retried tells it that an earlier edit may have been stored.
func (c *Control) change(ctx context.Context, edit func(r *record, retried bool) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	retried, stored := false, false
	err := broker.Retry(ctx, func(ctx context.Context) error {
		r, seq, err := c.sync(ctx)
		if err != nil || stored {
			return err
		}
		if err := edit(&r, retried); err != nil {
			return broker.Final(err)
		}
		retried = true
		if err := c.store(ctx, r, seq); err != nil {
			return err
		}
		stored = true
		_, _, err = c.sync(ctx)
		return err
	})
	if _, isProblem := errors.AsType[*apierror.Problem](err); err == nil || isProblem {
		return err
	}
	return apierror.Newf(apierror.StoreUnavailable, "the change is not confirmed, and may or may not be stored: %v", err)
}

func (c *Control) store(ctx context.Context, r record, expected uint64) error {
	r.Version = formatVersion
	data, err := json.Marshal(r)
	if err != nil {
		return broker.Final(err)
	}
	if len(data) > maxRecordSize {
		return broker.Final(mistake("created keys and pauses would take more than %dKB: revoke or resume some", maxRecordSize>>10))
	}
	kv, err := c.conn.JS.KeyValue(ctx, bucket)
	if err != nil {
		return err
	}
	_, err = kv.Update(ctx, recordKey, data, expected)
	return err
}
