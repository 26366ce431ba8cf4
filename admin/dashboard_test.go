package admin_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// hostile is every name in the test. It would make an element if it were ever taken for markup.
var hostile = `<img class=planted src=x>"'&amp;` + strings.Repeat("w", 160)

// tab is a page in headless Chromium.
type tab struct {
	t       *testing.T
	ctx     context.Context
	console iter.Seq2[chromedp.ConsoleMessage, error]
}

func openTab(t *testing.T) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("chromium is not on PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &tab{t, ctx, chromedp.Console(ctx)}
}

func (b *tab) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// await waits for a JavaScript expression to hold.
func (b *tab) await(condition string) {
	b.t.Helper()
	for {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition))
		if err != nil {
			b.t.Fatalf("waiting for %s: %v", condition, err)
		}
		if holds {
			return
		}
		broker.Sleep(b.ctx, 50*time.Millisecond)
	}
}

func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("!!document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// click goes by script, since a row may move between finding it and pointing at it.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => !!e && !e.click())(document.querySelector(%q))", selector))
}

func announceFlood(t *testing.T, f fixture, queued *atomic.Int64) {
	bot := work.Owner{Key: "shop", User: hostile}
	repeat(t, func() {
		jobs, spent := int(queued.Load()), budget.Balance{Spent: 12 * policy.Dollar}
		_ = bus.ProcessStatuses.Publish(f.Conn.Bus, status.Process{
			ID: "p", Host: hostile, Version: hostile, PolicyError: hostile, Roles: []string{"ingress", "dispatcher", "worker"},
			Traffic: status.Traffic{Offered: 50, Refused: 40, Busiest: []status.OwnerCount{{Owner: bot, Jobs: 50}}},
		})
		_ = bus.DispatcherStatuses.Publish(f.Conn.Bus, status.Dispatcher{
			Process: "p", Queued: jobs, Load: status.QueueCounts{Heaviest: []status.OwnerCount{{Owner: bot, Jobs: jobs}}},
			Models: []status.Model{{Name: "big", Breaker: status.Open, LastError: hostile}, {Name: hostile, Breaker: status.Closed}},
			Spend:  status.Spend{System: spent, Users: []status.Spender{{Owner: bot, Balance: spent}}},
		})
	})
}

func TestDashboardInABrowser(t *testing.T) {
	t.Parallel()
	b, f := openTab(t), start(t, "sésame")
	var queued atomic.Int64
	queued.Store(1234)
	announceFlood(t, f, &queued)

	b.run(chromedp.Navigate(f.url), chromedp.WaitVisible(chromedp.CSS("#token")), chromedp.SendKeys(chromedp.CSS("#token"), "wrong\r"))
	b.awaitText("#sign-in-error", "not the admin token")
	b.run(chromedp.SendKeys(chromedp.CSS("#token"), f.Token+"\r"))

	for _, answer := range []string{"is flooding", "Model “big” is down", "$12.00 of $50.00"} {
		b.awaitText("#answers", answer)
	}
	b.awaitText("#queue-figures", "1,234")
	queued.Store(5678)
	b.awaitText("#queue-figures", "5,678")
	b.await(`document.querySelectorAll('canvas').length === 3`)

	for _, place := range []string{"#users", "#models", "#budgets", "#processes", "#notices"} {
		b.awaitText(place, hostile)
	}
	b.click("#answers button")
	b.awaitText("#confirm-title", hostile)
	b.click("#go")
	b.awaitText("#notices", "Paused: user")
	if pauses := f.Control.State().Pauses; !slices.Equal(pauses, []work.Selector{{Key: "shop", User: hostile}}) {
		t.Errorf("paused: %v", pauses)
	}
	b.await(`!document.querySelector('.planted')`)

	b.run(chromedp.EmulateViewport(360, 740))
	b.await(`document.documentElement.scrollWidth <= 360`)

	requests := must(chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`performance.getEntriesByType('resource').map(e => e.name)`)))
	for _, url := range requests {
		if !strings.HasPrefix(url, f.url+"/") || strings.ContainsAny(url, "?#") {
			t.Errorf("the page asked for %s", url)
		}
	}
	// The console also tells of whatever the content security policy had to stop.
	b.await(`!console.log('the end')`)
	for message, err := range b.console {
		if must(message, err).Text == "the end" {
			break
		}
		if message.Type != "debug" && !strings.Contains(message.Text, "401") { // before the right token
			t.Errorf("the console has: %s", message)
		}
	}
}
