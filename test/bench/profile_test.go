package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/bench"
)

// profileUnder saves NAME.cpu.pprof and NAME.heap.pprof under a load of its own, so that the figures are not touched.
func (g *gateway) profileUnder(b *testing.B, plan bench.Plan) {
	if *profiles == "" {
		return
	}
	ctx, stop := context.WithCancel(b.Context())
	var profiler sync.WaitGroup
	profiler.Go(func() {
		defer stop()
		g.save(b, "cpu", fmt.Sprint("profile?seconds=", scaled(8)))
		g.saveHeap(b, "")
	})
	for ctx.Err() == nil {
		start(b, to(g.APIURL, plan)).Wait()
	}
	profiler.Wait()
}

// profile covers work of unknown length. The admin port wants the length first, so the
// profile comes in numbered parts, which `go tool pprof NAME.cpu.*` reads as one.
func (g *gateway) profile(b *testing.B, phase string) (stop func()) {
	if *profiles == "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(b.Context())
	var profiler sync.WaitGroup
	profiler.Go(func() {
		for part := 1; part == 1 || ctx.Err() == nil; part++ {
			g.save(b, fmt.Sprintf("%s.cpu.%02d", phase, part), "profile?seconds=2")
		}
		g.saveHeap(b, phase)
	})
	return func() {
		cancel()
		profiler.Wait()
	}
}

// saveHeap's profile holds allocations too: see pprof's -sample_index.
func (g *gateway) saveHeap(b *testing.B, phase string) {
	if *profiles != "" {
		g.save(b, phase+".heap", "heap?gc=1")
	}
}

func (g *gateway) save(b *testing.B, kind, path string) {
	name := strings.ReplaceAll(strings.TrimPrefix(b.Name(), "Benchmark"), "/", "-") + "." + strings.TrimPrefix(kind, ".") + ".pprof"
	profile, err := g.get("/debug/pprof/" + path)
	if err == nil {
		err = os.MkdirAll(*profiles, 0o750)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(*profiles, name), profile, 0o600)
	}
	if err != nil {
		b.Errorf("save %s: %v", name, err)
	}
}
