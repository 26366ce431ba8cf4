// Package memory says how much memory the process may use, and divides it between the things that grow with load.
package memory

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// runtimeRatio is the Go runtime's part of a container. The rest is for the program's code, sockets and files being written.
const runtimeRatio = 0.8

// Limit returns the bytes that the Go runtime should stay within: GOMEMLIMIT if that is set,
// or else most of the container's memory, or of the machine's.
var Limit = sync.OnceValue(func() int64 {
	if set := debug.SetMemoryLimit(-1); set != math.MaxInt64 {
		return set
	}
	limit, err := memlimit.ApplyRatio(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem), runtimeRatio)()
	if err != nil {
		return math.MaxInt64
	}
	return int64(limit)
})

// A Share is the part of the limit that one use may take.
type Share struct{ divisor, maxBytes int64 }

// The shares come to 11/16 of the limit, and are seldom full together. The rest is
// for connections, the dispatcher's index, the embedded server's caches and garbage.
var (
	// Requests are the bodies that an ingress is reading and storing.
	Requests = Share{8, 256 << 20}
	// HeldBodies are the requests of waiting callers that have not been written.
	HeldBodies = Share{8, 1 << 30}
	// LoadedBodies are the requests that a worker has read and not yet sent.
	LoadedBodies = Share{8, 512 << 20}
	// Answers are those that a worker is reading, or keeping to store.
	Answers = Share{16, 512 << 20}
	// Replies are the answers that wait in an ingress for slow callers.
	Replies = Share{16, 512 << 20}
	// StoredAnswers are those that an ingress has read from the store and is sending.
	StoredAnswers = Share{16, 256 << 20}
	// Batches are the lines and results that an ingress has in hand for the batches that it runs.
	Batches = Share{16, 256 << 20}
	// ServerWrites are the messages that wait in the embedded server for one stream's disk.
	ServerWrites = Share{16, 128 << 20}
)

// Bytes returns the share's size in this process.
func (s Share) Bytes() int64 { return min(Limit()/s.divisor, s.maxBytes) }
