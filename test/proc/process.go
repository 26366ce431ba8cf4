package proc

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// WaitTimeout bounds every wait. It is long so that an overloaded machine fails no test.
const WaitTimeout = 90 * time.Second

// Env holds environment variables. A process inherits none that start with SLUICE_ or OTEL_.
type Env map[string]string

// Environ returns the whole environment of a child, for exec.Cmd.
func (e Env) Environ() []string {
	environ := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") || strings.HasPrefix(v, "OTEL_") })
	for name, value := range e {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// Process is a child that can be ended and started again. It dies with the test,
// and the end of its output is shown if the test failed. Use it from one goroutine at a time.
type Process struct {
	// Name labels its output.
	Name string
	// Binary, Env and Args are read again by Restart.
	Binary string
	Env    Env
	Args   []string

	t       testing.TB
	logFile string
	logFrom int // where the output of the latest run starts
	ready   func()
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start runs any program, and does not wait for it to be ready.
func Start(t testing.TB, name string, env Env, binary string, args ...string) *Process {
	t.Helper()
	p := &Process{Name: name, Env: env, Args: args, t: t, Binary: binary, logFile: filepath.Join(t.TempDir(), "log"), ready: func() {}}
	p.Launch()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", p.Name, tail(p.Log()))
		}
	})
	return p
}

// Launch is Restart without the wait until the process is ready.
func (p *Process) Launch() {
	p.t.Helper()
	p.Kill()
	log, err := os.OpenFile(p.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	p.logFrom = len(p.Log())
	cmd := exec.Command(p.Binary, p.Args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, tiedToParent()
	cmd.Env = p.Env.Environ()
	forking.Lock()
	err = cmd.Start()
	forking.Unlock()
	if err != nil {
		p.t.Fatal(err)
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Wait reads the exit code
		close(exited)
	}()
}

// Restart kills the process if it runs, starts it on the same addresses and data, and waits until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	p.Launch()
	p.AwaitReady()
}

// AwaitReady waits until the latest run serves.
func (p *Process) AwaitReady() {
	p.t.Helper()
	p.ready()
}

// PID returns the id of the latest run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit. A frozen one is running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // it may have just exited
		<-p.exited
	}
}

// Freeze stops the process where it is, with its sockets open.
func (p *Process) Freeze() { p.Signal(sigFreeze) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(sigThaw) }

// Term sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Term() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Errorf("%s exited with %d after SIGTERM", p.Name, code)
	}
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows cannot send signals")
	}
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
}

// Wait returns the exit code once the process has exited, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(WaitTimeout):
		p.t.Fatalf("%s did not exit", p.Name)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Log returns the output of every run so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		p.t.Error(err)
	}
	return string(text)
}

// RunLog returns the output of the latest run.
func (p *Process) RunLog() string { return p.Log()[p.logFrom:] }

// AwaitLog waits until the output of the latest run matches a regular expression, and returns the match and its groups.
func (p *Process) AwaitLog(pattern string) (match []string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	Await(p.t, p.Name+" to log "+pattern, func() bool {
		running := p.Running()
		match = wanted.FindStringSubmatch(p.RunLog())
		if match == nil && !running {
			p.t.Fatalf("%s exited before it logged %s", p.Name, pattern)
		}
		return match != nil
	})
	return match
}

// Await polls until done reports true, and fails the test after WaitTimeout.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(WaitTimeout)
	for pause := 2 * time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

func tail(text string) string {
	const shown = 60
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "")
}
