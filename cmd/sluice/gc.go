package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/sluice/sluice/internal/memory"
	"github.com/sluice/sluice/internal/tick"
)

const (
	// A small heap may grow by headroom between collections, or fivefold if that is less.
	headroom     = 160 << 20
	maxGCPercent = 400
	// Near softLimit collections come sooner, but never before the heap has grown by minHeadroom and a sixteenth.
	softLimit   = 900 << 20
	minHeadroom = 48 << 20
)

// tuneGC keeps adjusting the garbage collector to the size of the heap, unless the operator has tuned it.
//
// Go's default collects whenever the heap has doubled. With a short queue the heap is small, and that is too
// often. With a long one it is too seldom: the embedded NATS server's block caches survive three
// collections, so reading the queue would take gigabytes.
// Either way, the runtime is never allowed more than the process's memory limit.
func tuneGC(ctx context.Context) {
	hardLimit := memory.Limit()
	debug.SetMemoryLimit(hardLimit)
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	read := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	for lastLive := int64(0); tick.Wait(ctx, 200*time.Millisecond); {
		metrics.Read(samples)
		if live := read(0); live != lastLive { // each setting stops the world, so change them only after a collection
			lastLive = live
			overhead := read(1) - read(2) - read(3) - read(4)
			debug.SetGCPercent(int(min(max(100*headroom/max(1, live), 100), maxGCPercent)))
			debug.SetMemoryLimit(min(hardLimit, max(softLimit, overhead+live+live/16+minHeadroom)))
		}
	}
}
