package providers

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/pkg/simulator"
)

// At this price a token costs a dollar.
const pricedPolicy = everyAPI + quickRetries + `models: {"*": {provider: sim, price: 1000000}}`

func TestWhatIsCharged(t *testing.T) {
	t.Parallel()
	g := start(t, pricedPolicy, simulator.Config{InputTokens: 100})
	for _, a := range textAPIs {
		t.Run(a.name, func(t *testing.T) {
			ask := func(name string, m mode, faults ...simulator.Fault) (model string) {
				g.provider.SetFaults(faults...)
				g.ask(t, a, name+"-"+a.name, m)
				return name + "-" + a.name
			}
			wantExact := func(model string) {
				got := g.charged(t, model)
				equal(t, model, []float64{float64(got.InputTokens), float64(got.OutputTokens), got.CostUSD}, []float64{100, 12, 112})
				equal(t, model+" is estimated", got.Estimated, false)
			}
			wantEstimate := func(model string, sent int64) {
				got := g.charged(t, model)
				if !got.Estimated || got.InputTokens == 0 || got.OutputTokens < sent || got.CostUSD != float64(got.InputTokens+got.OutputTokens) {
					t.Errorf("%s: want an estimate that covers the input and %d tokens of output, got %+v", model, sent, got)
				}
			}

			refused := []string{
				ask("filtered", streamed, simulator.Fault{Kind: simulator.ContentFilter}),
				ask("too-long", plain, simulator.Fault{Kind: simulator.ContextTooLong}),
				ask("down", plain, simulator.Fault{Kind: simulator.Unavailable}),
			}
			wantExact(ask("plain", plain))
			wantExact(ask("streamed", streamed))
			wantExact(ask("throttled-once", plain, simulator.Fault{Kind: simulator.RateLimited, Times: 1}))
			wantEstimate(ask("plain-without-usage", plain, simulator.Fault{Kind: simulator.NoUsage}), 12)
			wantEstimate(ask("streamed-without-usage", streamed, simulator.Fault{Kind: simulator.NoUsage}), 12)
			wantEstimate(ask("cut", streamed, simulator.Fault{Kind: simulator.Cut, After: 5}), 5)

			g.provider.SetFaults(simulator.Fault{Kind: simulator.Stall, After: 5})
			g.hangUpAt(t, a, "cancelled-"+a.name, "word5")
			wantEstimate("cancelled-"+a.name, 5)

			// Spend is stored in order, so a charge for these would have come before those above.
			for _, model := range refused {
				equal(t, model+" cost", g.usage(t, model).CostUSD, 0)
			}
		})
	}
}

func (g *gateway) hangUpAt(t *testing.T, a api, model, word string) {
	response := g.open(t, http.MethodPost, a.path, a.body(model, streamed))
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), word) {
			return
		}
	}
	t.Fatalf("the stream ended before %s", word)
}

func (g *gateway) usage(t *testing.T, model string) admin.Amounts {
	client, err := admin.NewClient(g.AdminURL, "")
	must(t, err)
	usage, err := client.Usage(t.Context(), []string{"model"}, "", "")
	must(t, err)
	for _, row := range usage.Rows {
		if row.Model == model {
			return row.Amounts
		}
	}
	return admin.Amounts{}
}

// charged waits for a model's first charge, which may trail a stream that was cut.
func (g *gateway) charged(t *testing.T, model string) admin.Amounts {
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if amounts := g.usage(t, model); amounts.CostUSD > 0 {
			return amounts
		}
	}
	t.Fatalf("%s was not charged", model)
	return admin.Amounts{}
}
