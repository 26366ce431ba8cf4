package control_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/pkg/policy"
)

func wantLapsed(t *testing.T, c *control.Control, secret, reason string) {
	t.Helper()
	s := c.State()
	if name, why := s.Lapsed(secret); s.Authenticate(secret) != nil || name == "" || !strings.Contains(why, reason) {
		t.Errorf("got %v and %q, want a refusal with %q", s.Authenticate(secret), why, reason)
	}
}

func TestNoEarlierSecretOutlastsAnOverlap(t *testing.T) {
	t.Parallel()
	c := open(t, brokertest.Start(t), keyless)
	rotate := func(overlap time.Duration) string {
		secret, _, err := c.RotateKey(t.Context(), "a", overlap)
		must(t, err)
		return secret
	}
	first, err := c.CreateKey(t.Context(), policy.Key{Name: "a", Tier: "pro"})
	must(t, err)
	second, third := rotate(time.Hour), rotate(time.Hour)
	for _, secret := range []string{first, second, third} {
		if key := c.State().Authenticate(secret); key == nil || key.Name != "a" || key.Tier != "pro" {
			t.Errorf("got %+v", key)
		}
	}
	fourth := rotate(time.Millisecond)
	wantLapsed(t, c, first, "rotated, and this secret expired at")
	wantLapsed(t, c, third, "rotated, and this secret expired at")
	rotate(0)
	wantLapsed(t, c, fourth, "rotated")
}

func TestAnExpiredKeyIsToldSoAndCanBeExtended(t *testing.T) {
	t.Parallel()
	c := open(t, brokertest.Start(t), keyless)
	secret, err := c.CreateKey(t.Context(), policy.Key{Name: "a"})
	must(t, err)
	expire := func(at time.Time) {
		_, err := c.UpdateKey(t.Context(), "a", func(k *policy.Key) { k.Expires = at })
		must(t, err)
	}
	expire(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))
	wantLapsed(t, c, secret, "expired at 2020-01-02T03:04:05Z")
	if c.State().Keyless {
		t.Error("the last key's expiry opened the API")
	}
	for _, at := range []time.Time{time.Now().Add(time.Hour), {}} {
		expire(at)
		if c.State().Authenticate(secret) == nil {
			t.Errorf("it does not work when it expires at %v", at)
		}
	}
}

func TestRacingUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	processes := []*control.Control{open(t, server, keyless), open(t, server, keyless)}
	_, err := processes[0].CreateKey(t.Context(), policy.Key{Name: "a"})
	must(t, err)
	var wg sync.WaitGroup
	for i, edit := range []func(*policy.Key){
		func(k *policy.Key) { k.Tier = "pro" }, func(k *policy.Key) { k.MaxQueued = 7 },
		func(k *policy.Key) { k.NamesUsers = true }, func(k *policy.Key) { k.Rate = 2 },
	} {
		wg.Go(func() {
			if _, err := processes[i%2].UpdateKey(t.Context(), "a", edit); err != nil {
				t.Error(err)
			}
		})
	}
	secret, _, err := processes[1].RotateKey(t.Context(), "a", 0)
	wg.Wait()
	must(t, err)
	if k := open(t, server, keyless).State().Authenticate(secret); k == nil || k.Tier != "pro" || k.MaxQueued != 7 || !k.NamesUsers || k.Rate != 2 {
		t.Errorf("got %+v", k)
	}
}

func TestRevokingAShadowedKeyLeavesTheFileKeysJobs(t *testing.T) {
	t.Parallel()
	c := open(t, brokertest.Start(t), keyless)
	_, err := c.CreateKey(t.Context(), policy.Key{Name: "shop"})
	must(t, err)
	c.SetPolicy(parse(t, keyed))
	must(t, c.RevokeKey(t.Context(), "shop"))
	if got := c.State().Generations; len(got) != 0 {
		t.Errorf("got %v", got)
	}
}
