package control_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/pkg/policy"
)

func refusedFor(reason string) func(*control.State) bool {
	return func(s *control.State) bool { return strings.Contains(s.FileError, reason) }
}

func knows(secret string) func(*control.State) bool {
	return func(s *control.State) bool { return s.FileError == "" && s.Authenticate(secret) != nil }
}

func TestWatchFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	write := func(path, text string) { must(t, os.WriteFile(path, []byte(text), 0o600)) }
	withSecret := func(secret string) string { return strings.Replace(keyed, "shop-secret", secret, 1) }
	c := open(t, brokertest.Start(t), keyed)

	write(path, withSecret("before-the-watch"))
	inBackground(t, func(ctx context.Context) {
		c.WatchFile(ctx, path, func() (*policy.Policy, error) { return policy.Load(path, policy.Options{}) }, nil)
	})
	await(t, c, knows("before-the-watch"))

	write(path, keyed+"retry: {atempts: 1}")
	await(t, c, refusedFor("line 4"))
	write(path, keyless) // as if cut off halfway
	await(t, c, refusedFor("open the API"))
	must(t, os.Remove(path))
	await(t, c, refusedFor("read the policy"))
	if s := c.State(); s.Keyless || s.Authenticate("before-the-watch") == nil {
		t.Fatalf("the old policy is not in force: %+v", s)
	}

	write(path+".2", withSecret("linked"))
	must(t, os.Symlink(path+".2", path+".link"))
	must(t, os.Rename(path+".link", path))
	await(t, c, knows("linked"))

	write(path, keyless+"allow_anonymous: true")
	await(t, c, func(s *control.State) bool { return s.Keyless })
}

func TestReloadMustFitCreatedKeys(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	c := open(t, server, strings.Replace(keyless, "provider: p", "provider: p, price: 0", 1))
	_, err := c.CreateKey(t.Context(), policy.Key{Name: "a", DailyBudget: policy.Dollar})
	must(t, err)

	unpriced, hup := parse(t, keyless), make(chan os.Signal, 1)
	inBackground(t, func(ctx context.Context) {
		c.WatchFile(ctx, "", func() (*policy.Policy, error) { return unpriced, nil }, hup)
	})
	hup <- syscall.SIGHUP
	await(t, c, refusedFor(`created key "a"`))
	if _, err := control.Open(t.Context(), brokertest.Connect(t, server), unpriced, quiet); err == nil {
		t.Error("a process started with a budget that cannot be kept")
	}

	must(t, c.RevokeKey(t.Context(), "a"))
	hup <- syscall.SIGHUP
	await(t, c, func(s *control.State) bool { return s.FileError == "" && s.Policy.Models["m"].Price == nil })
}
