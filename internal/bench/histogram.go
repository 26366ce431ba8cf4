package bench

import (
	"math"
	"math/bits"
	"sync"
	"time"
)

// precision is the bits kept of each time, which puts a quantile within 0.2% of the true one.
const precision = 8

// Histogram gathers any number of times in 112 KB. Its zero value is empty, and it is safe for concurrent use.
type Histogram struct {
	mu      sync.Mutex
	buckets [(64 - precision) << precision]int64
	count   int64
	sum     float64
	largest time.Duration
}

// Times sums up a Histogram, in milliseconds.
type Times struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	Max  float64 `json:"max"`
}

// Record adds a time.
func (h *Histogram) Record(d time.Duration) {
	d = max(0, d)
	dropped := max(0, bits.Len64(uint64(d))-precision-1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.buckets[dropped<<precision+int(d>>dropped)]++
	h.count++
	h.sum += float64(d)
	h.largest = max(h.largest, d)
}

// Times is zero for an empty Histogram.
func (h *Histogram) Times() Times {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.count == 0 {
		return Times{}
	}
	return Times{
		Mean: milliseconds(time.Duration(h.sum / float64(h.count))), Max: milliseconds(h.largest),
		P50: h.quantileLocked(0.5), P95: h.quantileLocked(0.95), P99: h.quantileLocked(0.99),
	}
}

func (h *Histogram) quantileLocked(q float64) float64 {
	bucket := 0
	for rank := int64(math.Ceil(q * float64(h.count))); rank > h.buckets[bucket]; bucket++ {
		rank -= h.buckets[bucket]
	}
	dropped := max(0, bucket>>precision-1)
	middle := time.Duration(bucket-dropped<<precision)<<dropped + 1<<dropped/2
	return milliseconds(min(middle, h.largest))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
