package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/node"
)

// scenario is a spike of one bot's calls and a few customers', sent first without Sluice and then with it.
type scenario struct {
	screen

	flood, customers int
}

// spikeReport is what came of one spike.
type spikeReport struct {
	bot, customers bench.Report
	throttled      int64 // the provider's own count of its 429s
}

func (s scenario) run(ctx context.Context, sluice *node.Node, behindSluice *provider) error {
	s.introduce(sluice)
	directProvider, err := startProvider() // one for each spike, so that neither meets a rate limit that the other has used up
	if err != nil {
		return err
	}
	defer directProvider.stop()

	s.linef("\n1. Straight at the provider\n")
	direct, err := s.spike(ctx, directProvider.url, directProvider)
	if err != nil {
		return err
	}
	s.linef("\n2. The same spike through Sluice\n")
	if err := awaitFirstAnswer(ctx, reachable(sluice.APIURL)); err != nil {
		return err
	}
	queued, err := s.spike(ctx, reachable(sluice.APIURL), behindSluice)
	if err != nil {
		return err
	}
	s.compare(direct, queued)
	return nil
}

// awaitFirstAnswer keeps the time that a new Sluice takes to start dispatching out of the figures.
func awaitFirstAnswer(ctx context.Context, url string) error {
	run, err := bench.Start(ctx, bench.Plan{URL: url, Connections: 1, Calls: 1, Timeout: time.Minute})
	if err != nil {
		return err
	}
	if report := run.Wait(); report.Succeeded == 0 {
		return fmt.Errorf("the first call through Sluice failed: %+v", report.Outcomes)
	}
	return nil
}

// spike sends a second of the bot's and the customers' calls, and draws the waiting ones until all have ended.
func (s scenario) spike(ctx context.Context, url string, p *provider) (spikeReport, error) {
	began := time.Now()
	send := func(calls, users int, name string) (*bench.Run, error) {
		return bench.Start(ctx, bench.Plan{
			URL: url, Rate: float64(calls), Calls: calls, Users: users, UserPrefix: name, PromptBytes: promptBytes,
		})
	}
	bot, err := send(s.flood, 1, "spam-bot")
	if err != nil {
		return spikeReport{}, err
	}
	customers, err := send(s.customers, s.customers, "customer")
	if err != nil {
		return spikeReport{}, err
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for _, run := range []*bench.Run{bot, customers} {
		for running := true; running; {
			select {
			case <-ticker.C:
				s.drawQueue(time.Since(began), bot.Progress(), customers.Progress())
			case <-run.Done():
				running = false
			}
		}
	}
	if ctx.Err() != nil {
		return spikeReport{}, ctx.Err()
	}
	s.drawQueue(time.Since(began), bot.Progress(), customers.Progress())
	return spikeReport{bot.Wait(), customers.Wait(), p.Stats().Throttled}, nil
}
