package demo

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/node"
)

const barWidth = 26

// screen writes whole lines, which read the same on a terminal and in a log.
type screen struct {
	out      io.Writer
	onClosed func() // called when nobody reads any more
}

func (s screen) linef(format string, args ...any) {
	if _, err := fmt.Fprintf(s.out, format+"\n", args...); err != nil {
		s.onClosed()
	}
}

func (s scenario) introduce(sluice *node.Node) {
	s.linef("A simulated provider (no real model, no key, example prices) takes %d calls a\n"+
		"second and answers each in %v. In one second a spam bot sends it %d calls,\n"+
		"and %d customers send one each.", providerRPM/60, providerLatency, s.flood, s.customers)
	if sluice.AdminURL != "" {
		s.linef("\nWatch it on the dashboard: %s", reachable(sluice.AdminURL))
	}
}

func (s scenario) drawQueue(elapsed time.Duration, bot, customers bench.Progress) {
	waiting, all := bot.Open+customers.Open, s.flood+s.customers
	filled := (waiting*barWidth + all - 1) / all
	s.linef("  %4.1f s  %s%s %4d waiting %4d answered %4d failed", elapsed.Seconds(),
		strings.Repeat("█", filled), strings.Repeat("·", barWidth-filled),
		waiting, bot.Succeeded+customers.Succeeded, bot.Failed+customers.Failed)
}

func (s scenario) compare(direct, queued spikeReport) {
	const columns = "  %-30s %14s %16s"
	row := func(name string, cell func(spikeReport) string) { s.linef(columns, name, cell(direct), cell(queued)) }
	s.linef("\n"+columns, "", "Straight", "Through Sluice")
	row("Calls answered", func(o spikeReport) string {
		return fmt.Sprintf("%d of %d", o.bot.Succeeded+o.customers.Succeeded, o.bot.Calls+o.customers.Calls)
	})
	row("429s from the provider", func(o spikeReport) string { return fmt.Sprint(o.throttled) })
	row("Customers answered", func(o spikeReport) string { return fmt.Sprintf("%d of %d", o.customers.Succeeded, o.customers.Calls) })
	row("A customer's answer took (p95)", func(o spikeReport) string { return p95(o.customers) })
	row("The bot's answer took (p95)", func(o spikeReport) string { return p95(o.bot) })
}

func p95(r bench.Report) string {
	if r.Succeeded == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f s", r.Latency.P95/1000)
}

func (s screen) printNextSteps(sluice *node.Node) {
	s.linef("\nSluice is still up, in front of the simulated provider. Try:\n")
	s.linef(`  curl %s/v1/chat/completions -H 'Content-Type: application/json' `+
		`-d '{"model":"simulated","messages":[{"role":"user","content":"Hello"}]}'`+"\n", reachable(sluice.APIURL))
	if sluice.AdminURL != "" {
		s.linef("Dashboard: %s", reachable(sluice.AdminURL))
	}
	if sluice.NATSURL != "" {
		s.linef("NATS:      %s", sluice.NATSURL)
	}
	s.linef("Ctrl-C stops it and removes its temporary store.")
}
