package demo

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

func small(t *testing.T) Options {
	t.Setenv("TMPDIR", t.TempDir())
	t.Cleanup(func() {
		if left, _ := os.ReadDir(os.TempDir()); len(left) > 0 {
			t.Errorf("the demo left %v behind", left)
		}
	})
	return Options{Listen: freePort, AdminListen: freePort, NATSListen: freePort, Flood: 90, Out: io.Discard, Errors: t.Output()}
}

func TestTheShowEndsInACurlLineThatWorks(t *testing.T) {
	options := small(t)
	reader, writer := io.Pipe()
	options.Out = writer
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan error, 1)
	go func() {
		defer writer.Close()
		ended <- Run(ctx, options)
	}()
	var shown string
	for lines := bufio.NewScanner(reader); !strings.Contains(shown, "Ctrl-C") && lines.Scan(); {
		shown += lines.Text() + "\n"
	}
	find := func(pattern string) []string {
		t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(shown)
		if match == nil {
			t.Fatalf("nothing matches %s in:\n%s", pattern, shown)
		}
		return match[1:]
	}
	find(`simulated provider`)
	find(`Calls answered +\d+ of 100 +100 of 100\n`)
	find(`Customers answered +\d+ of 10 +10 of 10\n`)
	find(` 0 waiting +100 answered +0 failed\n`)

	curl := find(`curl (\S+) .* -d '(.*)'`)
	wantOK(t)(http.Post(curl[0], "application/json", strings.NewReader(curl[1]))) //nolint:bodyclose // wantOK does
	wantOK(t)(http.Get(find(`Dashboard: (\S+)`)[0]))                              //nolint:bodyclose // wantOK does
	interrupt()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func wantOK(t *testing.T) func(*http.Response, error) {
	return func(response *http.Response, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", response.Request.URL, response.Status)
		}
	}
}

func TestItEndsWithExitOrWhenNobodyReads(t *testing.T) {
	options := small(t)
	options.Flood, options.Exit = 1, true
	if err := Run(t.Context(), options); err != nil {
		t.Error(err)
	}
	reader, writer := io.Pipe()
	reader.Close()
	options.Out, options.Exit = writer, false
	if err := Run(t.Context(), options); err != nil {
		t.Error(err)
	}
}

func TestOnlyAUsualPortGivesWay(t *testing.T) {
	taken, err := net.Listen("tcp", freePort)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	if got := address("", taken.Addr().String()); got != freePort {
		t.Errorf("with the usual port taken it listens on %s", got)
	}
	options := small(t)
	options.Listen = taken.Addr().String()
	if err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), "SLUICE_LISTEN") {
		t.Errorf("with the asked port taken: %v", err)
	}
}
