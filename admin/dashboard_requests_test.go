package admin_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/work"
)

// logRequests logs 60 plain calls of ann, and then a refusal and a job with two attempts, both of a hostile user.
func logRequests(log *requestlog.Log) {
	began, bot := time.Now().Add(-time.Minute), work.Owner{Key: "shop", User: hostile}
	for n := range 60 {
		log.Add(&requestlog.Entry{ID: fmt.Sprint("plain", n), Created: began, At: began, Owner: work.Owner{Key: "shop", User: "ann"}, Model: "small", Status: work.Succeeded})
	}
	log.Add(&requestlog.Entry{ID: "retried", At: began.Add(3 * time.Second), Waited: 2 * time.Second, WaitedFor: work.WaitRPM, Attempt: requestlog.Attempt{
		ID: attempt.ID{N: 1}, Number: 1, Model: hostile, Provider: "main", Started: began.Add(2 * time.Second), Took: time.Second,
		Verdict: attempt.Faulted, Status: 503, RequestID: "req/of#provider", Error: hostile,
	}})
	log.Add(&requestlog.Entry{
		ID: "retried", Created: began, At: began.Add(8 * time.Second), Owner: bot, Model: hostile, Endpoint: api.Chat, Status: work.Succeeded,
		Waited: time.Second, WaitedFor: work.WaitBackoff, Attempt: requestlog.Attempt{
			ID: attempt.ID{N: 2}, Number: 2, Model: "big", Provider: "main", Started: began.Add(4 * time.Second), Took: 4 * time.Second,
			Verdict: attempt.Answered, Status: 200, Usage: work.Usage{Input: 1200, Output: 30, Estimated: true},
		},
	})
	log.AddRefusal(requestlog.Refusal{Owner: bot, Problem: apierror.Newf(apierror.BudgetExceeded, "The budget is spent.")})
}

func TestRequestsPageInABrowser(t *testing.T) {
	t.Parallel()
	b, f := openTab(t), start(t, "")
	logRequests(f.Requests)
	awaitRows := func(count int) {
		t.Helper()
		b.await(fmt.Sprintf(`document.querySelectorAll('#request-results tbody tr').length === %d`, count))
	}
	search := func(field, text string) {
		t.Helper()
		b.await(`!document.getElementById('request-search').reset()`)
		b.run(chromedp.SendKeys(chromedp.CSS("#request-search [name="+field+"]"), text+"\r"))
	}
	fitsAPhone := func() {
		t.Helper()
		b.await(`document.documentElement.scrollWidth <= 320 && !document.querySelector('.planted')`)
	}

	b.run(chromedp.EmulateViewport(320, 640), chromedp.Navigate(f.url+"/#requests"))
	awaitRows(50)
	b.awaitText("#request-results", hostile)
	fitsAPhone()
	b.click("#request-results .older")
	awaitRows(12)

	search("status", "402")
	awaitRows(1)
	b.click("#request-results .ended a")
	b.awaitText(".facts", "The budget is spent.")
	b.await(`!history.back()`)
	awaitRows(1)

	search("since", "yesterday")
	b.awaitText("#request-results .error", "write how long ago")
	search("user", "nobody")
	b.awaitText("#request-results", "no such request")

	search("id", "req/of#provider")
	for _, step := range []string{"its turn within rpm", "faulted 503", hostile, "the backoff", "answered 200", "~1,200 in, ~30 out"} {
		b.awaitText(".timeline", step)
	}
	b.await(`[...document.querySelectorAll('.timeline rect')].map(r => r.getAttribute('x')).join() === '0%,25%,37.5%,50%'`)
	fitsAPhone()
}
