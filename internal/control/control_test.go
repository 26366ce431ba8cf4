package control_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	keyless = "providers: {p: {url: 'http://h'}}\nmodels: {m: {provider: p}}\n"
	keyed   = keyless + "keys: [{name: shop, key: shop-secret}]\n"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse([]byte(text), policy.Options{})
	must(t, err)
	return p
}

func inBackground(t *testing.T, run func(context.Context)) {
	var wg sync.WaitGroup
	wg.Go(func() { run(t.Context()) })
	t.Cleanup(wg.Wait)
}

// open starts what one process runs.
func open(t *testing.T, server *broker.Server, text string) *control.Control {
	t.Helper()
	c, err := control.Open(t.Context(), brokertest.Connect(t, server), parse(t, text), quiet)
	must(t, err)
	inBackground(t, func(ctx context.Context) { _ = c.Run(ctx) })
	return c
}

func await(t *testing.T, c *control.Control, holds func(*control.State) bool) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		changed := c.Changed()
		if holds(c.State()) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("still %+v", c.State())
		}
	}
}

func TestKeyFromCreationToRevocation(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	here, there := open(t, server, keyless), open(t, server, keyless)
	if !here.State().Keyless || here.State().Authenticate("") != nil {
		t.Fatal("want a keyless API that knows no secret")
	}
	const name = "ร้าน.* > <b>"
	secret, err := here.CreateKey(t.Context(), policy.Key{Name: name, Rate: 2.5})
	must(t, err)
	if key := here.State().Authenticate(secret); key == nil || key.Name != name || key.Tier != "standard" || key.Burst != 3 {
		t.Fatalf("got %+v", key)
	}
	await(t, there, func(s *control.State) bool { return s.Authenticate(secret) != nil && !s.Keyless })

	kv, err := brokertest.Connect(t, server).JS.KeyValue(t.Context(), "SLUICE_CONTROL")
	must(t, err)
	entry, err := kv.Get(t.Context(), "state")
	must(t, err)
	if stored := string(entry.Value()); strings.Contains(stored, secret) || !strings.Contains(stored, `"v":1`) {
		t.Errorf("stored %s", stored)
	}

	must(t, there.RevokeKey(t.Context(), name))
	await(t, here, func(s *control.State) bool { return s.Authenticate(secret) == nil })
	if here.State().Keyless || open(t, server, keyless).State().Keyless {
		t.Error("revoking the last key opened the API")
	}
}

func TestFileKeyShadowsCreatedKey(t *testing.T) {
	t.Parallel()
	c := open(t, brokertest.Start(t), keyless)
	secret, err := c.CreateKey(t.Context(), policy.Key{Name: "shop"})
	must(t, err)
	c.SetPolicy(parse(t, keyed))
	if s := c.State(); s.Authenticate(secret) != nil || s.Authenticate("shop-secret") == nil {
		t.Error("the file's key should be the only one that works")
	}
	if keys := c.Keys(); len(keys) != 2 || keys[0].Source != control.FromPolicy || !keys[1].Shadowed {
		t.Errorf("got %+v", keys)
	}
}

func TestRacingOperatorsLoseNothing(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	processes := []*control.Control{open(t, server, keyed), open(t, server, keyed)}
	const operators = 8
	created := make([]bool, operators)
	var wg sync.WaitGroup
	for i := range operators {
		wg.Go(func() {
			_, err := processes[i%2].CreateKey(t.Context(), policy.Key{Name: "same"})
			created[i] = err == nil
			if err := processes[i%2].Pause(t.Context(), work.Selector{Key: "shop", User: fmt.Sprint("a.*>\n", i)}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if winners := slices.DeleteFunc(created, func(ok bool) bool { return !ok }); len(winners) != 1 {
		t.Errorf("%d keys were created under one name", len(winners))
	}
	late := open(t, server, keyed)
	if pauses := late.State().Pauses; len(pauses) != operators {
		t.Fatalf("got %v", pauses)
	}
	must(t, late.Resume(t.Context(), late.State().Pauses[0]))
	await(t, processes[0], func(s *control.State) bool {
		return slices.Equal(s.Pauses, late.State().Pauses) && len(s.Pauses) == operators-1
	})
}

func TestOperatorMistakes(t *testing.T) {
	t.Parallel()
	c, ctx := open(t, brokertest.Start(t), keyed), t.Context()
	create := func(key policy.Key) error {
		_, err := c.CreateKey(ctx, key)
		return err
	}
	for want, err := range map[string]error{
		"cannot be empty":     create(policy.Key{}),
		"printable":           create(policy.Key{Name: "a\x1b[2J"}),
		"already exists":      create(policy.Key{Name: "shop"}),
		`did you mean "pro"?`: create(policy.Key{Name: "a", Tier: "Pro"}),
		"is not a model":      create(policy.Key{Name: "a", Models: []string{"other"}}),
		"has no price":        create(policy.Key{Name: "a", DailyBudget: policy.Dollar}),
		"out of range":        create(policy.Key{Name: "a", Rate: -1}),
		"in the policy file":  c.RevokeKey(ctx, "shop"),
		`no key named "a"`:    c.RevokeKey(ctx, "a"),
		"name either":         c.Pause(ctx, work.Selector{Model: "m", Key: "shop"}),
		"no model named":      c.Pause(ctx, work.Selector{Model: "other"}),
		`no key named "b"`:    c.Pause(ctx, work.Selector{Key: "b"}),
		"name the key":        c.Pause(ctx, work.Selector{User: "u"}),
		"not paused":          c.Resume(ctx, work.Selector{Model: "m"}),
	} {
		if p, ok := errors.AsType[*apierror.Problem](err); !ok || p.Code != apierror.InvalidRequest || !strings.Contains(p.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if len(c.Keys()) != 1 || len(c.State().Pauses) != 0 {
		t.Errorf("a mistake was stored: %+v", c.State())
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	c, conn := open(t, server, keyless), brokertest.Connect(t, server)
	kv, err := conn.JS.KeyValue(t.Context(), "SLUICE_CONTROL")
	must(t, err)
	_, err = kv.PutString(t.Context(), "state", `{"v":2,"keys":{}}`)
	must(t, err)
	_, openErr := control.Open(t.Context(), conn, parse(t, keyless), quiet)
	for _, err := range []error{openErr, c.Pause(t.Context(), work.Selector{Model: "m"})} {
		if !strings.Contains(fmt.Sprint(err), "upgrade") {
			t.Errorf("got %v", err)
		}
	}
}

func TestFollowsChangesAfterNATSRestarts(t *testing.T) {
	t.Parallel()
	for name, keepStore := range map[string]bool{"with its store": true, "with an empty store": false} {
		t.Run(name, func(t *testing.T) {
			cfg := broker.ServerConfig{Listen: "127.0.0.1:0", DataDir: t.TempDir(), SyncEvery: time.Minute}
			server, err := broker.StartServer(cfg, quiet)
			must(t, err)
			t.Cleanup(server.Stop)
			c := open(t, server, keyless)
			secret, err := c.CreateKey(t.Context(), policy.Key{Name: "a"})
			must(t, err)

			cfg.Listen = strings.TrimPrefix(server.URL(), "nats://")
			if !keepStore {
				cfg.DataDir = t.TempDir()
			}
			server.Stop()
			server, err = broker.StartServer(cfg, quiet)
			must(t, err)
			t.Cleanup(server.Stop)

			must(t, open(t, server, keyless).Pause(t.Context(), work.Selector{Model: "m"}))
			await(t, c, func(s *control.State) bool { return len(s.Pauses) == 1 })
			if s := c.State(); s.Keyless || (s.Authenticate(secret) != nil) != keepStore {
				t.Errorf("got %+v", s)
			}
		})
	}
}
