package deploy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

// backedUp fills a default install, and backs it up while it runs.
func backedUp(t *testing.T, env proc.Env) (s *proc.Sluice, held contents, file string) {
	t.Helper()
	s = proc.Serve(t, env)
	held, file = fill(t, s), filepath.Join(t.TempDir(), "sluice.backup")
	sluice(t, at(s), "backup", file)
	return s, held, file
}

func TestABackupOfARunningInstall(t *testing.T) {
	t.Parallel()
	_, env := keylessPolicy(t)
	source, held, file := backedUp(t, env)
	info, err := os.Stat(file)
	check(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}

	t.Run("goes into a new folder, under another account", func(t *testing.T) {
		t.Parallel()
		folder := proc.Env{"SLUICE_DATA_DIR": filepath.Join(t.TempDir(), "new"), "SLUICE_NATS_CONFIG": absolute(t, singleConf)}
		sluice(t, with(at(source), folder), "restore", file)
		again := filepath.Join(t.TempDir(), "again")
		sluice(t, folder, "backup", again)
		wantRefusal(t, "--replace", folder, "restore", again)
		sluice(t, folder, "restore", again, "--replace")
		s := proc.Serve(t, with(env, folder))
		held.wantIn(t, s)
		held.wantToRunIn(t, s)
	})

	t.Run("goes into a running install, and over its data only if told to", func(t *testing.T) {
		t.Parallel()
		s := proc.Serve(t, env)
		sluice(t, with(at(s), proc.Env{"SLUICE_DATA_DIR": s.Env["SLUICE_DATA_DIR"]}), "restore", file)
		held.wantIn(t, s)
		held.wantToRunIn(t, s)
		later := createKey(t, s, "later")
		wantRefusal(t, "--replace", at(s), "restore", file)
		wantKeysInForce(t, s, later)
		sluice(t, nil, "restore", file, "--replace", "--admin", s.AdminURL)
		held.wantIn(t, s)
		s.Restart()
		held.wantIn(t, s)
	})

	t.Run("is refused if it is not whole", func(t *testing.T) {
		t.Parallel()
		whole := []byte(readFile(t, file))
		flipped := bytes.Clone(whole)
		flipped[len(whole)/2] ^= 1
		folder := filepath.Join(t.TempDir(), "untouched")
		for i, bad := range []struct {
			data []byte
			want string
		}{
			{nil, "not a Sluice backup"},
			{[]byte(noKeys), "not a Sluice backup"},
			{whole[:len(whole)/2], "cut short or damaged"},
			{whole[:len(whole)-1], "cut short or damaged"},
			{flipped, "cut short or damaged"},
			{bytes.Replace(whole, []byte("format 1"), []byte("format 2"), 1), "upgrade Sluice"},
		} {
			path := writeFile(t, t.TempDir(), fmt.Sprint(i), bad.data)
			wantRefusal(t, bad.want, proc.Env{"SLUICE_DATA_DIR": folder}, "restore", path)
			if reply := source.Operator().Do(t.Context(), "POST", "/admin/v1/restore?replace=true", string(bad.data)); reply.Status != 400 {
				t.Errorf("an upload that is %s: %v", bad.want, reply)
			}
		}
		if _, err := os.Stat(folder); err == nil {
			t.Error("a refused restore made the data folder")
		}
		held.wantIn(t, source)
	})

	t.Run("is kept by a backup that fails", func(t *testing.T) {
		t.Parallel()
		path := writeFile(t, t.TempDir(), "earlier", []byte("earlier"))
		wantRefusal(t, "no store", nil, "backup", path)
		wantRefusal(t, "no store", proc.Env{"SLUICE_DATA_DIR": t.TempDir()}, "backup", path)
		if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || readFile(t, path) != "earlier" {
			t.Errorf("the folder has %v", files)
		}
	})

	t.Run("leaves no half for a process to open if the restore is killed", func(t *testing.T) {
		t.Parallel()
		server := proc.StartNATS(t)
		outside := proc.Env{"SLUICE_NATS_URL": server.URL}
		nc := proc.JetStream(t, server.URL).Conn()
		begun, err := nc.SubscribeSync("$JS.EVENT.ADVISORY.STREAM.RESTORE_CREATE.>")
		check(t, err)
		check(t, nc.Flush())
		restore := proc.Start(t, "restore", with(outside, proc.Env{"SLUICE_ADMIN_LISTEN": "off"}), proc.Binary(t), "restore", file)
		_, err = begun.NextMsg(proc.WaitTimeout)
		restore.Kill()
		check(t, err)
		if restore.Wait() == 0 {
			t.Skip("the restore ended before it could be killed")
		}
		s := proc.Launch(t, with(env, outside))
		wantNoStart(t, s, "a restore did not finish")
		wantRefusal(t, "part of a restore", outside, "backup", filepath.Join(t.TempDir(), "half"))
		sluice(t, outside, "restore", file)
		s.Restart()
		held.wantIn(t, s)
	})
}

func TestABackupGoesToAClusterAndBack(t *testing.T) {
	t.Parallel()
	_, env := keylessPolicy(t)
	cluster := proc.StartCluster(t)
	_, held, file := backedUp(t, env)
	clustered := with(env, proc.Env{"SLUICE_NATS_URL": cluster.URL(), "SLUICE_REPLICAS": "3"})
	first, second := proc.Serve(t, clustered), proc.Serve(t, clustered)

	sluice(t, at(first), "restore", file)
	held.wantIn(t, first)
	held.wantIn(t, second)
	cluster.Leader(t, "SLUICE_JOBS").Kill()
	sluice(t, clustered, "backup", file)
	held.wantToRunIn(t, second)

	folder := proc.Env{"SLUICE_DATA_DIR": t.TempDir()}
	sluice(t, folder, "restore", file)
	single := proc.Serve(t, with(env, folder))
	held.wantIn(t, single)
	held.wantToRunIn(t, single)
}
