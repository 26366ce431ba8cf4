package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func wantKeysInForce(t *testing.T, s *proc.Sluice, secret string) {
	t.Helper()
	if reply := s.Caller().Get(t.Context(), "/v1/models"); reply.Status != http.StatusUnauthorized {
		t.Fatalf("a caller with no key got %v", reply)
	}
	if reply := caller(s, secret).Get(t.Context(), "/v1/models"); reply.Status != http.StatusOK {
		t.Fatalf("a caller with the key got %v", reply)
	}
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	check(t, err)
	return path
}

func TestTheStoreFollowsWhenAccountsAreTurnedOnAndOff(t *testing.T) {
	t.Parallel()
	_, env := keylessPolicy(t)
	s := proc.Serve(t, env)
	held := fill(t, s)
	for _, config := range []string{singleConf, ""} {
		s.Env["SLUICE_NATS_CONFIG"] = config
		s.Restart()
		held.wantIn(t, s)
	}
	held.wantToRunIn(t, s)
}

// The first release made a second store beside the first when the account changed.
func TestAFolderWithTwoStores(t *testing.T) {
	t.Parallel()
	_, env := keylessPolicy(t)
	s := proc.Serve(t, env)
	secret := createKey(t, s, "shop")
	s.Term()
	accounts := filepath.Join(s.Env["SLUICE_DATA_DIR"], "jetstream")
	addStore := func(account, config string, use func(*proc.Sluice)) {
		other := proc.Serve(t, with(env, proc.Env{"SLUICE_NATS_CONFIG": config}))
		use(other)
		other.Term()
		check(t, os.RemoveAll(filepath.Join(accounts, account)))
		check(t, os.Rename(filepath.Join(other.Env["SLUICE_DATA_DIR"], "jetstream", account), filepath.Join(accounts, account)))
		s.Env["SLUICE_NATS_CONFIG"] = config
	}

	addStore("SLUICE", singleConf, func(*proc.Sluice) {})
	s.Restart()
	wantKeysInForce(t, s, secret) // a store that was never used gives way
	s.Term()

	addStore("$G", "", func(other *proc.Sluice) { other.Caller().Submit(t, proc.Chat("simulated", "with no key")) })
	s.Launch()
	wantNoStart(t, s, "move the other")
	check(t, os.Rename(filepath.Join(accounts, "$G"), filepath.Join(t.TempDir(), "aside")))
	s.Restart()
	wantKeysInForce(t, s, secret)
}

func TestAnotherAccountOfAnOutsideServerDoesNotOpenTheAPI(t *testing.T) {
	t.Parallel()
	address, config := proc.FreeAddress(t), filepath.Join(t.TempDir(), "nats.conf")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `listen: %q
jetstream {store_dir: %q}
authorization {timeout: 60}
accounts {A {jetstream: enabled, users: [{user: a, password: pa}]}, B {jetstream: enabled, users: [{user: b, password: pb}]}}
`, address, t.TempDir()), 0o600))
	proc.RunNATS(t, config, nil)
	a, b := proc.Env{"SLUICE_NATS_URL": "nats://a:pa@" + address}, proc.Env{"SLUICE_NATS_URL": "nats://b:pb@" + address}
	_, env := keylessPolicy(t)
	s := proc.Serve(t, with(env, a))
	secret := createKey(t, s, "shop")
	s.Term()

	s.Env = with(s.Env, b)
	s.Launch()
	wantNoStart(t, s, "had created keys")

	file := filepath.Join(t.TempDir(), "sluice.backup")
	sluice(t, a, "backup", file)
	sluice(t, b, "restore", file)
	s.Restart()
	wantKeysInForce(t, s, secret)
}
