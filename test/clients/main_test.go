//go:build clients

package clients

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var packages = []string{"openai@6.49.0", "cline@3.0.76", "@openai/codex@0.177.3", "@anthropic-ai/claude-code@2.1.358"}

// modulesVariable names the node_modules folder. It is set once the tests are in their namespaces.
const modulesVariable = "TEST_CLIENTS_MODULES"

func TestMain(m *testing.M) {
	step := installAndIsolate
	if os.Getenv(modulesVariable) != "" {
		step = checkIsolation
	}
	if err := step(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if os.Getenv(modulesVariable) != "" {
		m.Run()
	}
}

// installAndIsolate runs the tests again in namespaces of their own. There the clients
// can reach nothing but loopback, and any daemon of theirs ends when the tests do.
func installAndIsolate() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	folder := filepath.Join(cache, "sluice-test-clients")
	install := exec.Command("npm", "install", "--prefix", folder, "--save-exact", "--no-package-lock",
		"--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error")
	if err := run(install, packages); err != nil {
		return fmt.Errorf("install the clients into %s: %w", folder, err)
	}

	// The shell stays as the first process, to reap the clients' orphans.
	isolated := exec.Command("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `ip link set lo up && "$@"; exit`, "sh")
	isolated.Env = append(os.Environ(), modulesVariable+"="+filepath.Join(folder, "node_modules"))
	if err := run(isolated, os.Args); err != nil {
		return fmt.Errorf("run the tests under unshare, which needs user namespaces: %w", err)
	}
	return nil
}

func run(command *exec.Cmd, moreArguments []string) error {
	command.Args = append(command.Args, moreArguments...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}

func checkIsolation() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return errors.New("the clients could reach the network through " + i.Name + ": unset " + modulesVariable)
		}
	}
	return err
}
