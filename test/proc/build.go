// Package proc runs Sluice, the simulated provider and NATS as real processes on loopback,
// so that tests can kill, freeze and restart them. A package that uses it needs:
//
//	func TestMain(m *testing.M) { proc.Main(m) }
package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"
)

const module = "github.com/sluice/sluice"

var (
	binDir string
	sluice = builder("cmd/sluice")
	natsd  = builder("test/proc/natsd")
)

// Main runs a package's tests, and removes the binaries that they built.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "sluice-bin-")
	if err != nil {
		panic(err)
	}
	binDir = dir
	defer os.RemoveAll(binDir)
	m.Run()
}

// Binary returns the path of the sluice command, which is built once, without the race detector.
func Binary(t testing.TB) string {
	t.Helper()
	return mustBuild(t, sluice)
}

func mustBuild(t testing.TB, build func() (string, error)) string {
	t.Helper()
	file, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func builder(pkg string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		if binDir == "" {
			return "", errors.New("call proc.Main from TestMain")
		}
		file := filepath.Join(binDir, path.Base(pkg)+exeSuffix)
		// Leaving out debug data makes the link much quicker; stack traces do not need it.
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", file, module+"/"+pkg).CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
		}
		return file, nil
	})
}
