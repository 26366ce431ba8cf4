package bench

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const cpuSeconds = "process_cpu_seconds_total"

func (g *gateway) get(path string) ([]byte, error) { return get(g.AdminURL + path) }

func get(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (g *gateway) metric(b *testing.B, name string) float64 { return metric(b, g.AdminURL, name) }

// metric sums the samples of a process's metric. The name may carry labels.
func metric(b *testing.B, baseURL, name string) (sum float64) {
	text, err := get(baseURL + "/metrics")
	check(b, err)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			check(b, err)
			sum += value
		}
	}
	return sum
}

// liveHeap is the heap's bytes just after a collection.
func (g *gateway) liveHeap(b *testing.B) float64 {
	_, err := g.get("/debug/pprof/heap?gc=1")
	check(b, err)
	return g.metric(b, "go_memstats_heap_alloc_bytes")
}

// peakResident is the most bytes that the process has had in memory.
func (g *gateway) peakResident() float64 { return g.procField("status", "VmHWM:") * 1024 }

// bytesRead counts what the process has read from files, cached or not, and from sockets.
func (g *gateway) bytesRead() float64 { return g.procField("io", "rchar:") }

// procField reads a number that only Linux tells.
func (g *gateway) procField(file, name string) (value float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", g.PID(), file))
	_, rest, _ := strings.Cut(string(text), name)
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return math.NaN()
	}
	return value
}

func (g *gateway) diskBytes(b *testing.B) (bytes float64) {
	check(b, filepath.WalkDir(g.Env["SLUICE_DATA_DIR"], func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() { // files come and go meanwhile
			bytes += float64(info.Size())
		}
		return nil
	}))
	return bytes
}

// streamCounts are what all streams hold, and have ever been sent.
type streamCounts struct{ messages, writes uint64 }

// streams leaves out the dispatcher's lease, which is renewed whatever callers do.
func (g *gateway) streams(b *testing.B) (counts streamCounts) {
	nc, err := nats.Connect(g.NATSURL)
	check(b, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	check(b, err)
	list := js.ListStreams(b.Context())
	for stream := range list.Info() {
		if stream.Config.Name != "KV_SLUICE_LEASE" {
			counts.messages += stream.State.Msgs
			counts.writes += stream.State.LastSeq
		}
	}
	check(b, list.Err())
	return counts
}
