//go:build release

package release

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

// A version is one Sluice: the folder with its source, and its command.
type version struct{ dir, binary string }

func current(t *testing.T) version {
	t.Helper()
	dir, err := filepath.Abs("../..")
	must(t, err)
	return version{dir: dir, binary: proc.Binary(t)}
}

func released(t *testing.T) version {
	t.Helper()
	v, err := buildRelease()
	must(t, err)
	return v
}

// buildRelease keeps the source in the user's cache folder, since Go compiles a package again whenever its path changes.
var buildRelease = sync.OnceValues(func() (version, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return version{}, err
	}
	dir := filepath.Join(cache, "sluice-release", Commit)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := unpackRelease(dir); err != nil {
			return version{}, fmt.Errorf("unpack release %s, which needs a clone with its history (git fetch --unshallow): %w", Commit, err)
		}
	}
	v := version{dir: dir, binary: filepath.Join(dir, "bin", "sluice")}
	_, err = run(dir, nil, "go", "build", "-pgo=off", "-buildvcs=false", "-ldflags=-w", "-o", v.binary, "./cmd/sluice")
	return v, err
})

// unpackRelease makes dir whole or not at all.
func unpackRelease(dir string) error {
	partial := fmt.Sprint(dir, "-", os.Getpid())
	if err := os.MkdirAll(partial, 0o750); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	archive := filepath.Join(partial, "source.tar")
	if _, err := run("../..", nil, "git", "archive", "--output", archive, Commit); err != nil {
		return err
	}
	if _, err := run(partial, nil, "tar", "-xf", archive); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

// read returns one of the version's files.
func (v version) read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(v.dir, path))
	must(t, err)
	return string(data)
}

// glob returns the paths, from the version's root, of its files that match. There must be some.
func (v version) glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := fs.Glob(os.DirFS(v.dir), pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing in %s matches %s: %v", v.dir, pattern, err)
	}
	return paths
}

// sluice runs one of the version's commands, which must succeed.
func (v version) sluice(t *testing.T, env proc.Env, args ...string) string {
	t.Helper()
	return mustRun(t, t.TempDir(), env, v.binary, args...)
}

// run returns what a program prints. Its error holds what the program printed to standard error.
func run(dir string, env proc.Env, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env.Environ(), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}

func mustRun(t *testing.T, dir string, env proc.Env, program string, args ...string) string {
	t.Helper()
	out, err := run(dir, env, program, args...)
	must(t, err)
	return out
}

// findAll returns the first group of each match. There must be some, or a check that loops over them would check nothing.
func findAll(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s in %.200q", pattern, text)
	}
	return found
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	file := filepath.Join(dir, name)
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
