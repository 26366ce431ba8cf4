package broker

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// IsOwnStream reports whether a stream, or the bucket behind it, is Sluice's.
func IsOwnStream(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "KV_"), "OBJ_"), "SLUICE_")
}

// IsPrimaryStream reports whether a stream holds jobs, spend, or keys and pauses. A store with nothing in
// these has nothing to lose: the other streams serve them, or are written even by a process that is idle.
func IsPrimaryStream(name string) bool {
	return name == "SLUICE_JOBS" || name == "SLUICE_SPEND" || name == "KV_SLUICE_CONTROL"
}

// An accountDir is where the server keeps the streams of one account. Under any other account they cannot be seen.
type accountDir string

func (a accountDir) name() string { return filepath.Base(string(a)) }

func (a accountDir) stream(name string) string { return filepath.Join(string(a), "streams", name) }

// streams returns the names of Sluice's streams, with the primary ones last.
func (a accountDir) streams() []string {
	var others, primary []string
	entries, _ := os.ReadDir(a.stream("")) // an account may have none
	for _, entry := range entries {
		if IsPrimaryStream(entry.Name()) {
			primary = append(primary, entry.Name())
		} else if IsOwnStream(entry.Name()) {
			others = append(others, entry.Name())
		}
	}
	return append(others, primary...)
}

// used reports whether anything was ever written to a primary stream.
func (a accountDir) used() bool {
	for _, name := range a.streams() {
		files, _ := os.ReadDir(filepath.Join(a.stream(name), "msgs")) // a stream may have none
		if IsPrimaryStream(name) && slices.ContainsFunc(files, isWrittenBlock) {
			return true
		}
	}
	return false
}

func isWrittenBlock(file os.DirEntry) bool {
	info, err := file.Info()
	return filepath.Ext(file.Name()) == ".blk" && (err != nil || info.Size() > 0)
}

// overlaps reports whether both have a primary stream of one name. After a move that was cut short, they do not.
func (a accountDir) overlaps(other accountDir) bool {
	theirs := other.streams()
	return slices.ContainsFunc(a.streams(), func(name string) bool { return IsPrimaryStream(name) && slices.Contains(theirs, name) })
}

// moveTo moves Sluice's streams, in place of any of the same names. If it is cut short, the next start takes it up again.
func (a accountDir) moveTo(to accountDir) error {
	if err := os.MkdirAll(to.stream(""), 0o700); err != nil {
		return err
	}
	names := a.streams()
	for _, name := range names {
		if err := os.RemoveAll(to.stream(name)); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := os.Rename(a.stream(name), to.stream(name)); err != nil {
			return err
		}
	}
	return nil
}

// ownAccount returns the name of the account that the process gets on its own server.
func ownAccount(opts *server.Options) string {
	own := ownUser(opts)
	for _, user := range opts.Users {
		if (user == own || own == nil && user.Username == opts.NoAuthUser) && user.Account != nil {
			return user.Account.Name
		}
	}
	return server.DEFAULT_GLOBAL_ACCOUNT
}

// carryStoreOver runs before the server starts. It brings a store that was made under another account into the process's
// own, or says why it cannot. Left where it is, the store would look empty, and an API that had keys would need none.
func carryStoreOver(opts *server.Options, log *slog.Logger) error {
	if ownUser(opts) == nil && opts.NoAuthUser == "" && len(opts.Users) > 0 {
		return nil // the process has no login, which connecting reports
	}
	root := filepath.Join(opts.StoreDir, server.JetStreamStoreDir)
	own := accountDir(filepath.Join(root, ownAccount(opts)))
	configured := func(a accountDir) bool {
		return slices.ContainsFunc(opts.Accounts, func(account *server.Account) bool { return account.Name == a.name() })
	}
	var others []accountDir
	entries, _ := os.ReadDir(root) // a new folder has none
	for _, entry := range entries {
		other := accountDir(filepath.Join(root, entry.Name()))
		// Beside a store in use, one in an account that the server still has belongs to another Sluice.
		if other != own && other.used() && (!configured(other) || !own.used()) {
			others = append(others, other)
		}
	}
	if len(others) == 0 {
		return nil
	}
	from := others[0]
	if own.used() && own.overlaps(from) {
		others = append(others, own)
	}
	switch {
	case len(others) > 1:
		return fmt.Errorf("SLUICE_DATA_DIR has a store under each of two NATS accounts, and either may hold keys, jobs and spend: '%s' and '%s'. "+
			"Keep the one that you want where it is, move the other out of '%s', and start again", from, others[1], root)
	case configured(from) || opts.Cluster.Port != 0 || opts.JetStreamKey != "":
		// The account may be in use, or its name is also in the cluster's log or in the encryption's keys.
		return fmt.Errorf("the store in SLUICE_DATA_DIR belongs to NATS account %s, and would look empty in account %s. "+
			"Start with the SLUICE_NATS_CONFIG that it had. To change accounts, then run `sluice backup FILE`, "+
			"start with the new accounts on an empty SLUICE_DATA_DIR, and run `sluice restore FILE`", from.name(), own.name())
	}
	if err := from.moveTo(own); err != nil {
		return fmt.Errorf("SLUICE_DATA_DIR: move the store from NATS account %s to %s: %w", from.name(), own.name(), err)
	}
	log.Warn("the NATS account has changed, and the store has moved with it", "from", from.name(), "to", own.name())
	return nil
}
