//go:build unix

package guides

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/test/proc"
)

// commandsTimeout is long so that an overloaded machine fails no test.
const commandsTimeout = 90 * time.Second

// shell is a reader's terminal: variables and background processes last from one block of commands to the next.
type shell struct {
	t       *testing.T
	dir     string
	input   io.Writer
	done    *bufio.Scanner // gives a line each time a block has succeeded
	killAll func()
}

// startShell opens a shell in an empty folder, with sluice on its PATH and no other inherited variable.
func startShell(t *testing.T, env ...string) *shell {
	t.Helper()
	cmd := exec.Command("sh", "-e")
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{"HOME=" + cmd.Dir, "PATH=" + filepath.Dir(proc.Binary(t)) + ":" + os.Getenv("PATH")}, env...)
	// A process group of its own lets the shell be ended together with all that it started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	check(t, err)
	done, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())

	sh := &shell{t: t, dir: cmd.Dir, input: input, done: bufio.NewScanner(done)}
	sh.killAll = func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // they may all have exited
	t.Cleanup(func() {
		sh.killAll()
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(sh.dir, "sluice.log")) // there is none before Sluice starts
			t.Logf("the end of sluice.log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	// If the test binary dies, the shell's input closes, and the shell takes its group with it.
	sh.run("trap 'kill 0' EXIT")
	return sh
}

// run returns what the commands print, and fails the test if one of them fails.
func (sh *shell) run(commands string) string {
	sh.t.Helper()
	outputFile := filepath.Join(sh.t.TempDir(), "output")
	defer time.AfterFunc(commandsTimeout, sh.killAll).Stop()
	_, err := fmt.Fprintf(sh.input, "{\n%s\n} >'%s' 2>&1 </dev/null\necho done\n", commands, outputFile)
	check(sh.t, err)
	if !sh.done.Scan() {
		output, _ := os.ReadFile(outputFile) // there is none after a syntax error
		sh.t.Fatalf("these commands failed, or took over %s:\n%s\nThey printed:\n%s", commandsTimeout, commands, output)
	}
	return read(sh.t, outputFile)
}
