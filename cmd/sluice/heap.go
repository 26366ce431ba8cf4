package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/sluice/sluice/internal/broker"
)

const (
	// A small heap may grow by headroom between collections, or fivefold if that is less.
	headroom    = 160 << 20
	mostPercent = 400
	// Near softLimit collections come sooner, but never before the heap has grown by leastHeadroom and a sixteenth.
	softLimit     = 900 << 20
	leastHeadroom = 48 << 20
)

// paceCollector fits the garbage collector to the queue, unless the operator
// has tuned it. Go's default lets the heap double, which collects a short queue
// too often. And the embedded server's block caches last for three collections,
// so under that default reading a long queue takes gigabytes.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	read := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	for paced := int64(0); broker.Sleep(ctx, 200*time.Millisecond); {
		metrics.Read(samples)
		if live := read(0); live != paced { // each setting stops the world
			paced = live
			overhead := read(1) - read(2) - read(3) - read(4)
			debug.SetGCPercent(int(min(max(100*headroom/max(1, live), 100), mostPercent)))
			debug.SetMemoryLimit(max(softLimit, overhead+live+live/16+leastHeadroom))
		}
	}
}
