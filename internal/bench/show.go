package bench

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Show writes the report as tables for people.
func (r Report) Show(w io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%d of %d calls succeeded in %.2f s: %.1f a second\n", r.Succeeded, r.Calls, r.Seconds, r.PerSecond)
	if r.Events > 0 {
		fmt.Fprintf(&text, "%d events: %.1f a second\n", r.Events, float64(r.Events)/r.Seconds)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nMILLISECONDS\tMEAN\tP50\tP95\tP99\tMAX")
	row := func(name string, t Times) {
		if t != (Times{}) {
			fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\n", name, t.Mean, t.P50, t.P95, t.P99, t.Max)
		}
	}
	row("latency", r.Latency)
	row("first token", r.FirstToken)
	row("sent late by", r.Lag)
	fmt.Fprintln(table, "\nCALLS\tSTATUS\tCODE\tFIRST MESSAGE")
	for _, o := range r.Outcomes {
		status := "-"
		if o.Status != 0 {
			status = strconv.Itoa(o.Status)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", o.Calls, status, o.Code, o.Message)
	}
	_ = table.Flush() // into memory
	_, err := text.WriteTo(w)
	return err
}

// Draw keeps a progress bar on a terminal until the run ends.
func (r *Run) Draw(terminal io.Writer) {
	const steps = 1000
	bar := progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(terminal), progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false),
		progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish(),
	)
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-r.done:
			_ = bar.Finish()
			return
		case <-ticker.C:
		}
		p := r.Progress()
		share := float64(p.Succeeded+p.Failed) / float64(r.plan.total())
		if r.plan.Connections > 0 && r.plan.Duration > 0 {
			share = max(share, time.Since(r.began).Seconds()/r.plan.Duration.Seconds())
		}
		bar.Describe(fmt.Sprintf("%d succeeded, %d failed, %d open", p.Succeeded, p.Failed, p.Open))
		_ = bar.Set(min(steps-1, int(share*steps)))
	}
}
