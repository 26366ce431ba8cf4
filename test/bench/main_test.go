package bench

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"github.com/sluice/sluice/test/proc"
)

var (
	scale    = flag.Float64("scale", 1, "multiplies counts and times; below 1 it only shows that the benchmarks run")
	profiles = flag.String("profiles", "", "`folder` for CPU and heap profiles of the serve process; a relative one is under test/bench")
)

func TestMain(m *testing.M) {
	if provider := os.Getenv(proxyToVariable); provider != "" {
		log.Fatal(serveProxy(os.Getenv(proxyListenVariable), provider))
	}
	proc.Main(m)
}

func scaled[T int | time.Duration](full T) T { return max(1, T(float64(full)**scale)) }

// reach polls a count until it comes to its goal or has long stood still, and returns it.
func reach(count func() int, goal int) int {
	last, moved := count(), time.Now()
	for last < goal && time.Since(moved) < proc.WaitTimeout {
		time.Sleep(50 * time.Millisecond)
		if now := count(); now != last {
			last, moved = now, time.Now()
		}
	}
	return last
}

func await(b *testing.B, what string, count func() int, goal int) {
	b.Helper()
	if got := reach(count, goal); got < goal {
		b.Fatalf("%s: stuck at %d of %d", what, got, goal)
	}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
