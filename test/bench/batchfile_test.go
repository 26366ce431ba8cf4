package bench

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// BenchmarkBatchFile runs the largest batch that the Batch API takes, and one of a tenth the size, with no pace.
func BenchmarkBatchFile(b *testing.B) {
	var small float64
	b.Run("5k", func(b *testing.B) { small = measureBatchFile(b, scaled(5_000)) })
	b.Run("50k", func(b *testing.B) {
		if large := measureBatchFile(b, scaled(50_000)); small > 0 {
			b.ReportMetric(large/small, "line/5k")
		}
	})
}

// measureBatchFile returns the microseconds for each line, from the start of the upload to the end of the download.
func measureBatchFile(b *testing.B, lines int) float64 {
	const promptBytes = 4000 // with the rest of a line, 50,000 of them come to just under 200 MB
	provider := startRecordingProvider(b, simulator.Config{})
	g := startGateway(b, policyFor(provider.url, "", ""))
	var file strings.Builder
	for n := range lines {
		fmt.Fprintf(&file, `{"custom_id":"%d","method":"POST","url":%q,"body":%s}`+"\n",
			n, proc.ChatPath, proc.Chat("simulated", fmt.Sprintf("%010d", n)+strings.Repeat("abc ", promptBytes/4)))
	}
	defer g.profile(b, "")()

	began, cpu := time.Now(), g.metric(b, cpuSeconds)
	path := "/v1/batches/" + g.Caller().StartBatch(b, file.String())
	b.ReportMetric(time.Since(began).Seconds(), "upload-s")
	field := func(name string) string { return g.Caller().Get(b.Context(), path).Field(name) }
	proc.Await(b, "the file to be checked", func() bool { return field("status") != "validating" })
	b.ReportMetric(g.peakResident()/megabyte, "checked-peak-MB")
	await(b, "lines in the output", func() int {
		completed, _ := strconv.Atoi(field("request_counts.completed"))
		return completed
	}, lines)
	proc.Await(b, "the batch to complete", func() bool { return field("status") == "completed" })
	output, err := g.Caller().Open(b.Context(), http.MethodGet, "/v1/files/"+field("output_file_id")+"/content", "")
	check(b, err)
	defer output.Body.Close()
	_, err = io.Copy(io.Discard, output.Body)
	check(b, err)

	each := float64(time.Since(began).Microseconds()) / float64(lines)
	b.ReportMetric(each, "µs/line")
	b.ReportMetric((g.metric(b, cpuSeconds)-cpu)*1e6/float64(lines), "cpu-µs/line")
	b.ReportMetric(float64(file.Len())/megabyte, "file-MB")
	b.ReportMetric(g.peakResident()/megabyte, "peak-MB")
	if calls := provider.received(); calls != lines {
		b.Errorf("%d calls for %d lines", calls, lines)
	}
	return each
}
