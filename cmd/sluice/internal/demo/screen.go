package demo

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/cmd/sluice/internal/bench"
	"github.com/sluice/sluice/node"
)

const barWidth = 26

// screen writes whole lines, which read the same on a terminal and in a log.
type screen struct {
	out    io.Writer
	closed func() // called when nobody reads any more
}

func (s screen) say(format string, args ...any) {
	if _, err := fmt.Fprintf(s.out, format+"\n", args...); err != nil {
		s.closed()
	}
}

func (s show) introduce(sluice *node.Node) {
	s.say("A simulated provider (no real model, no key, example prices) takes %d calls a\n"+
		"second and answers each in %v. In one second a spam bot sends it %d calls,\n"+
		"and %d customers send one each.", providerRPM/60, providerLatency, s.flood, s.customers)
	if sluice.AdminURL != "" {
		s.say("\nWatch it on the dashboard: %s", reachable(sluice.AdminURL))
	}
}

func (s show) drawQueue(elapsed time.Duration, bot, customers bench.Progress) {
	waiting, all := bot.Open+customers.Open, s.flood+s.customers
	filled := (waiting*barWidth + all - 1) / all
	s.say("  %4.1f s  %s%s %4d waiting %4d answered %4d failed", elapsed.Seconds(),
		strings.Repeat("█", filled), strings.Repeat("·", barWidth-filled),
		waiting, bot.Succeeded+customers.Succeeded, bot.Failed+customers.Failed)
}

func (s show) compare(direct, queued outcome) {
	const columns = "  %-30s %14s %16s"
	row := func(name string, cell func(outcome) string) { s.say(columns, name, cell(direct), cell(queued)) }
	s.say("\n"+columns, "", "Straight", "Through Sluice")
	row("Calls answered", func(o outcome) string {
		return fmt.Sprintf("%d of %d", o.bot.Succeeded+o.customers.Succeeded, o.bot.Calls+o.customers.Calls)
	})
	row("429s from the provider", func(o outcome) string { return fmt.Sprint(o.throttled) })
	row("Customers answered", func(o outcome) string { return fmt.Sprintf("%d of %d", o.customers.Succeeded, o.customers.Calls) })
	row("A customer's answer took (p95)", func(o outcome) string { return p95(o.customers) })
	row("The bot's answer took (p95)", func(o outcome) string { return p95(o.bot) })
}

func p95(r bench.Report) string {
	if r.Succeeded == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f s", r.Latency.P95/1000)
}

func (s screen) invite(sluice *node.Node) {
	s.say("\nSluice is still up, in front of the simulated provider. Try:\n")
	s.say(`  curl %s/v1/chat/completions -H 'Content-Type: application/json' `+
		`-d '{"model":"simulated","messages":[{"role":"user","content":"Hello"}]}'`+"\n", reachable(sluice.APIURL))
	if sluice.AdminURL != "" {
		s.say("Dashboard: %s", reachable(sluice.AdminURL))
	}
	if sluice.NATSURL != "" {
		s.say("NATS:      %s", sluice.NATSURL)
	}
	s.say("Ctrl-C stops it and removes its temporary store.")
}
