package control

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxOverlap = 365 * 24 * time.Hour
	// maxOldSecrets is how many replaced secrets a key remembers, in order to accept them or to say why not.
	maxOldSecrets = 4
)

// An oldSecret is one that a rotation has replaced.
type oldSecret struct {
	Hash string `json:"hash"`
	// Ends is when its overlap ends. It is zero once a rotation has cut it off, so that no clock has a say.
	Ends time.Time `json:"ends,omitzero"`
}

func newSecret() (secret, hash string) {
	secret = "sk-sluice-" + rand.Text()
	return secret, policy.HashKey(secret)
}

// RotateKey gives a created key a new secret. No earlier secret works beyond the overlap, whose end it returns.
func (c *Control) RotateKey(ctx context.Context, name string, overlap time.Duration) (secret string, ends time.Time, err error) {
	if overlap < 0 || overlap > maxOverlap {
		return "", ends, invalidf("overlap is out of range: give 0 to 365d")
	}
	if overlap > 0 {
		ends = time.Now().Add(overlap).UTC().Truncate(time.Millisecond)
	}
	secret, hash := newSecret()
	err = c.changeKey(ctx, name, "give it a new secret there", func(stored *storedKey, _ *policy.Policy) error {
		key := stored.policyKey()
		if key.Hash == hash || slices.ContainsFunc(stored.OldSecrets, func(old oldSecret) bool { return old.Hash == hash }) {
			return nil // an earlier try got through
		}
		kept := []oldSecret{{key.Hash, ends}}
		for _, old := range stored.OldSecrets[:min(len(stored.OldSecrets), maxOldSecrets-1)] {
			if old.Ends.After(ends) {
				old.Ends = ends
			}
			kept = append(kept, old)
		}
		key.Hash, stored.OldSecrets = hash, kept
		stored.set(*key)
		return nil
	})
	if err != nil {
		return "", ends, err
	}
	// Whoever gets the new secret uses it at once, so give every process the time to read the change.
	broker.Sleep(ctx, 2*pollEvery)
	return secret, ends, nil
}

// A credential is what a secret stands for.
type credential struct {
	key      *policy.Key
	replaced *oldSecret // nil for the key's current secret
}

func (c credential) overlapEnded(now time.Time) bool {
	return c.replaced != nil && !now.Before(c.replaced.Ends)
}

// Authenticate returns the key that a secret opens at this moment, or nil.
func (s *State) Authenticate(secret string) *policy.Key {
	c, now := s.byHash[policy.HashKey(secret)], time.Now()
	if c.key == nil || c.key.Expired(now) || c.overlapEnded(now) {
		return nil
	}
	return c.key
}

// Lapsed tells the holder of a secret why it has stopped working. Both results are empty for one that is unknown, or works.
func (s *State) Lapsed(secret string) (keyName, why string) {
	const advice = ". Ask Sluice's operator for "
	at := func(t time.Time) string { return t.In(s.Policy.Budget.Timezone).Format(time.RFC3339) }
	switch c, now := s.byHash[policy.HashKey(secret)], time.Now(); {
	case c.key == nil:
		return "", ""
	case c.overlapEnded(now) && c.replaced.Ends.IsZero():
		return c.key.Name, "This API key was rotated, and this secret has expired" + advice + "the new one."
	case c.overlapEnded(now):
		return c.key.Name, "This API key was rotated, and this secret expired at " + at(c.replaced.Ends) + advice + "the new one."
	case c.key.Expired(now):
		return c.key.Name, "This API key expired at " + at(c.key.Expires) + advice + "more time, or for another key."
	}
	return "", ""
}
