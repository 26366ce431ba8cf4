package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// customer is one of nine users whose ids differ only at the end.
func customer(n int) work.Owner {
	return work.Owner{Key: "shop", User: fmt.Sprint("customer-7f3a9c2e-41b8-4d6a-9e05-00000000000", n)}
}

func rowOf(n int) string { return fmt.Sprintf(`#users tr[data-id*=%q]`, customer(n).User) }

// announceCustomers ranks the customers in a circle that starts at the heaviest. Every queued job is paused or background work.
func announceCustomers(t *testing.T, f fixture, heaviest *atomic.Int64) {
	late := status.Outlook{FinishIn: time.Hour, DeadlineIn: new(time.Minute), AtRisk: true, HeldTo: &status.AdmissionRate{PerSecond: 2, Tier: "standard"}}
	repeat(t, func() {
		report := status.Dispatcher{
			Queued: 547, Paused: 47, BackgroundQueued: 500, Moving: &status.QueueCounts{},
			Backlogs: []status.Backlog{{Owner: work.Owner{Key: "shop"}, Batch: "night", Jobs: 500, Outlook: late}},
			Spend:    status.Spend{System: budget.Balance{Spent: policy.Dollar}, Estimated: []budget.ID{{Scope: budget.System, Period: budget.Daily}}},
		}
		for rank := range 9 {
			report.Load.Heaviest = append(report.Load.Heaviest, status.OwnerCount{Owner: customer((int(heaviest.Load()) + rank) % 9), Jobs: 9 - rank})
		}
		_ = bus.DispatcherStatuses.Publish(f.Conn.Bus, report)
	})
	must(bus.AskCancel.Serve(f.Conn.Bus, func(status.Cancel) (status.CancelProgress, bool) {
		return status.CancelProgress{Epoch: 1, Cancelled: 42}, true
	}))
}

func TestOverviewInABrowser(t *testing.T) {
	t.Parallel()
	b, f := openTab(t), start(t, "")
	var heaviest atomic.Int64
	announceCustomers(t, f, &heaviest)
	owner := batch.Owner{Key: "shop"}
	running := must(f.Batches.Create(t.Context(), batch.Batch{Owner: owner, ID: batch.NewID(owner, "")}))
	must(f.Batches.Update(t.Context(), owner, running.ID, func(b *batch.Batch) error {
		b.Status, b.Total, b.Progress.Successes.Lines, b.Progress.Failures.Lines = batch.InProgress, 2000, 1200, 34
		return nil
	}))

	// The page goes through a door, at which calls wait while it is frozen and are dropped while it is stopped.
	var frozen, stopped atomic.Bool
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for frozen.Load() && r.Method == http.MethodPost && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if stopped.Load() {
			panic(http.ErrAbortHandler)
		}
		f.handler.ServeHTTP(w, r)
	}))
	t.Cleanup(door.Close)
	b.run(chromedp.EmulateViewport(320, 640), chromedp.Navigate(door.URL))

	t.Log("paused jobs and background work stand apart from the wait, and estimates are marked")
	b.await(`/Waiting\s0\s+Expected wait\s–.*Paused\s47\s+Background\s500/s.test(document.querySelector('#queue-figures').innerText)`)
	b.await(`/night.*Will be late.*500.*~60 min.*in 60 s/s.test(document.querySelector('#background').innerText)`)
	b.awaitText("#batches", "1,234 of 2,000")
	b.awaitText("#background", "waits for the rate of tier “standard”, 2 a second")
	b.awaitText("#spend-figures", "~$1.00")

	t.Log("on a wide screen, the batches leave no hole beside them")
	b.run(chromedp.EmulateViewport(1280, 800))
	b.await(`innerWidth === 1280 && document.querySelector('#batches-panel').offsetWidth === document.querySelector('#answers').offsetWidth`)
	b.run(chromedp.EmulateViewport(320, 640))

	t.Log("a phone shows whole ids, and a shortened one ends with a whole character")
	b.await(`[...document.querySelectorAll('#users .name')].every(e => e.scrollWidth <= e.clientWidth) && document.documentElement.scrollWidth <= 320`)
	b.await(`import('./assets/format.js').then(m => window.thai = m.plain('น้ำ'.repeat(12) + 'น้?~' + 'a'.repeat(26))) && /^(น้ำ){12}…~a+$/.test(window.thai)`)

	t.Log("a button that has the focus stays its row's, even once that row has dropped out")
	b.await(fmt.Sprintf(`!document.querySelector(%q).focus()`, rowOf(0)+" button"))
	heaviest.Store(1)
	b.awaitText("#users tbody tr", customer(1).User)
	b.await(`!document.activeElement.click()`)
	b.awaitText("#confirm-title", customer(0).User)

	t.Log("a dialog is busy while the gateway is frozen, and its late answer closes no other")
	frozen.Store(true)
	b.click("#go")
	b.await(`document.querySelector('#go').disabled`)
	b.click("#back")
	b.click("#all-users")
	b.click(rowOf(8) + " button")
	frozen.Store(false)
	b.awaitText("#outcome", "Paused user “"+customer(0).User)
	b.awaitText("dialog[open]", customer(8).User)

	t.Log("a user beyond the first six can be blocked, and the cancelled jobs are counted")
	b.click("#block-calls")
	b.click("#go")
	b.awaitText("#outcome", "cancelled 42 queued jobs")
	if blocks := f.Control.State().Blocks; !slices.Equal(blocks, []work.Selector{{Key: "shop", User: customer(8).User}}) {
		t.Errorf("blocked: %v", blocks)
	}

	t.Log("a name under a wider pause is offered no Resume")
	b.click("#pause-by-name")
	b.await(`!!(document.querySelector('dialog [name=key]').value = 'shop')`)
	b.click("#go")
	b.awaitText(rowOf(1)+" .action", "with its key")
	b.awaitText(rowOf(0)+" button", "Resume")

	t.Log("a stopped gateway gives a plain error, and the notice of stale figures stays in sight")
	stopped.Store(true)
	b.click(rowOf(0) + " button")
	b.click("#go")
	b.awaitText("#confirm-error", "Sluice does not answer")
	b.awaitText("#link", "The figures are from")
	b.await(`(scrollTo(0, 1000), scrollY > 0 && document.querySelector('#link').getBoundingClientRect().top >= 0)`)
}
