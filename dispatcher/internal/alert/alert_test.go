package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const secret = "T0/B0/s3cret"

var alice = work.Owner{Key: "shop", User: "alice"}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is NATS, a webhook and a policy, shared by the alerters of a test.
type rig struct {
	*testing.T

	conn   *broker.Conn
	policy *policy.Policy
	now    time.Time
	status atomic.Int32 // the webhook's answer; 0 hangs up
	posts  chan post
	log    syncBuffer
	marks  int
}

type post struct {
	payload

	status int
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, conn: brokertest.Connect(t, brokertest.Start(t)), now: time.Now(), posts: make(chan post, 10_000)}
	r.status.Store(http.StatusOK)
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		p := post{payload: payload{Markup: true}, status: int(r.status.Load())}
		if err := json.NewDecoder(req.Body).Decode(&p.payload); err != nil || p.Markup {
			t.Errorf("got %+v, %v; want JSON with markup off", p, err)
		}
		r.posts <- p
		if p.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(p.status)
		_, _ = io.WriteString(w, req.URL.Path)
	}))
	t.Cleanup(webhook.Close)
	r.policy = &policy.Policy{
		Budget: policy.Budget{Daily: 100 * policy.Dollar, Timezone: time.UTC},
		Keys:   map[string]*policy.Key{"shop": {DailyBudget: 10 * policy.Dollar}},
		Tiers:  map[string]*policy.Tier{"free": {DailyBudget: policy.Dollar}},
		Alerts: policy.Alerts{Webhook: webhook.URL + "/" + secret, Thresholds: []float64{0.5, 0.8, 0.95}, Cooldown: time.Hour},
	}
	return r
}

func (r *rig) open() *Alerter {
	a, err := Open(r.Context(), r.conn, func() *policy.Policy { return r.policy }, slog.New(slog.NewTextHandler(&r.log, nil)))
	if err != nil {
		r.Fatal(err)
	}
	a.interval, a.grace = 10*time.Millisecond, time.Minute
	return a
}

func (r *rig) run(a *Alerter) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var wg sync.WaitGroup
	wg.Go(func() { a.Run(ctx) })
	stop = func() { cancel(); wg.Wait() }
	r.Cleanup(stop)
	return stop
}

// until returns all that is delivered up to the message that holds want.
func (r *rig) until(want string) (text string) {
	for !strings.Contains(text, want) {
		if p := <-r.posts; p.status == http.StatusOK {
			text += p.Text + "\n"
		}
	}
	return text
}

// drain returns all that is delivered until an alert that is raised last, and so proves that nothing else is coming.
func (r *rig) drain(a *Alerter) string {
	r.marks++
	mark := fmt.Sprint("mark-", r.marks)
	a.Breaker(r.now, mark, "", status.Closed, "")
	return r.until(mark)
}

func (r *rig) count(text string, want map[string]int) {
	r.Helper()
	for part, n := range want {
		if got := strings.Count(text, part); got != n {
			r.Errorf("%q is there %d times, want %d:\n%s", part, got, n, text)
		}
	}
}

func cents(system, key, user policy.Money) budget.Balances {
	account := func(cents policy.Money) budget.Balance { return budget.Balance{Spent: cents * policy.Dollar / 100} }
	return budget.Balances{System: account(system), Key: account(key), User: account(user)}
}

func TestEachThresholdIsToldOnceAcrossTermsAndProcesses(t *testing.T) {
	r := newRig(t)
	first := r.open()
	stop := r.run(first)
	for spent := range policy.Money(81) {
		first.Spent(r.now, alice, "", cents(100*spent, 0, 100))
	}
	r.count(r.drain(first), map[string]int{"50%: $50.00 of $100.00": 1, "80%: $80.00 of $100.00": 1, "95%": 0, "alice": 0})
	stop()

	second := r.open()
	second.Spent(r.now, alice, "", cents(9000, 500, 0))
	stop = r.run(second)
	second.Exhausted(r.now, alice, "", budget.System, budget.Daily, cents(9900, 500, 0))
	second.Exhausted(r.now, alice, "", budget.System, budget.Daily, cents(9901, 500, 0))
	r.count(r.drain(second), map[string]int{"system has reached": 1, "95%": 1, "is exhausted: $99.00": 1, "key `shop` has reached 50%": 1})
	stop()

	r.run(first)
	first.Spent(r.now, alice, "", cents(10000, 500, 0))
	r.count(r.drain(first), map[string]int{"budget": 0})
	first.Spent(r.now.AddDate(0, 0, 1), alice, "", cents(5100, 0, 0))
	r.count(r.drain(first), map[string]int{"50%": 1, "Total spent on " + r.policy.Budget.Day(r.now.AddDate(0, 0, 1)) + ": $51.00": 1})
}

func TestAnUndeliveredAlertOutlivesItsProcess(t *testing.T) {
	r := newRig(t)
	r.status.Store(0)
	first := r.open()
	stop := r.run(first)
	first.Spent(r.now, alice, "free", cents(60, 60, 60))
	<-r.posts
	<-r.posts
	stop()
	r.count(r.log.String(), map[string]int{secret: 0, "has reached 50%": 1})

	r.status.Store(http.StatusOK)
	second := r.open()
	r.run(second)
	r.count(r.drain(second), map[string]int{"user `alice` (key `shop`) has reached 50%: $0.60 of $1.00": 1})
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	for status, deliveries := range map[int32]int{500: 1, 503: 1, 429: 1, 403: 0, 404: 0, 302: 0} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := newRig(t)
			r.status.Store(status)
			a := r.open()
			r.run(a)
			a.Spent(r.now, alice, "", cents(5000, 0, 0))
			<-r.posts
			r.status.Store(http.StatusOK)
			r.count(r.drain(a), map[string]int{"50%": deliveries})
			r.count(r.log.String(), map[string]int{secret: 0})
		})
	}
}

func TestWebhookThatTakesOnlyText(t *testing.T) {
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); string(body) != `{"text":"hi"}`+"\n" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer webhook.Close()
	if failed := send(t.Context(), webhook.URL, "hi"); failed != nil {
		t.Error(failed.cause)
	}
	if failed := send(t.Context(), webhook.URL, "refused in any form"); failed == nil || !failed.lasting {
		t.Errorf("got %+v, want a lasting failure", failed)
	}
}

func TestRetryAfterIsHeardAndBounded(t *testing.T) {
	for header, want := range map[string]time.Duration{"7": 7 * time.Second, "99999999999": maxRetryAfter, "soon": 0} {
		webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		if got := send(t.Context(), webhook.URL, "hi").retryAfter; got != want {
			t.Errorf("Retry-After %s: got %s, want %s", header, got, want)
		}
		webhook.Close()
	}
}

func TestAThousandUsersMakeADigest(t *testing.T) {
	r := newRig(t)
	r.status.Store(http.StatusServiceUnavailable) // until all are claimed
	a := r.open()
	for n := range 1000 {
		a.Spent(r.now, work.Owner{Key: "shop", User: fmt.Sprint(n)}, "free", cents(0, 0, 50))
	}
	a.interval = time.Millisecond
	r.run(a)
	for !strings.Contains((<-r.posts).Text, "1000 users") {
		continue
	}
	r.status.Store(http.StatusOK)
	r.count(r.drain(a), map[string]int{"1000 users have reached 50%, with $500.00": 1, "and 995 more": 1, "user `": digestFrom})
}

func TestDigestsThinOutWhileUsersKeepCrossing(t *testing.T) {
	pace, start, digests := digestPace{least: time.Second}, time.Now(), 0
	for now := start; now.Sub(start) < 10*time.Minute; now = now.Add(time.Second) {
		if !now.Before(pace.next()) {
			pace.sent(now)
			digests++
		}
	}
	if digests != 15 {
		t.Errorf("%d digests in ten minutes, want 6 in the first minute and then one a minute", digests)
	}
	pace.sent(start.Add(time.Hour))
	if pace.pause != time.Second {
		t.Errorf("after a quiet time the pause is %s", pace.pause)
	}
}

func TestAlertsAboutUsersAreBounded(t *testing.T) {
	r := newRig(t)
	a := r.open()
	for n := range maxUserAlerts {
		a.Spent(r.now, work.Owner{User: fmt.Sprint(n)}, "free", cents(0, 0, 80))
	}
	a.Spent(r.now, alice, "", cents(5000, 0, 0))
	if len(a.inbox) != maxUserAlerts+2 {
		t.Fatalf("%d alerts wait, want %d and a notice and the system's", len(a.inbox), maxUserAlerts)
	}
	r.count(compose(a.inbox), map[string]int{"no more are sent": 1, "system has reached 50%": 1, "10000 users": 2})
}

func TestABreakerIsToldOncePerCooldownWithItsLatestState(t *testing.T) {
	r := newRig(t)
	first := r.open()
	stop := r.run(first)
	first.Breaker(r.now, "gpt-4.1", "", status.Open, "status 500")
	first.Breaker(r.now, "gpt-4.1", "", status.HalfOpen, "")
	first.Breaker(r.now, "gpt-4.1", "", status.Open, "")
	r.count(r.drain(first), map[string]int{"gpt-4.1": 1, "`gpt-4.1` is open": 1, "status 500": 1})
	stop()

	second := r.open()
	stop = r.run(second)
	second.Breaker(r.now, "gpt-4.1", "", status.Closed, "")
	r.count(r.drain(second), map[string]int{"gpt-4.1": 0})
	stop()

	third := r.open()
	third.now = func() time.Time { return r.now.Add(r.policy.Alerts.Cooldown) }
	r.run(third)
	r.count(r.drain(third), map[string]int{"gpt-4.1": 1, "`gpt-4.1` is closed": 1})
}

func TestAlertsAreLoggedWithNoWebhook(t *testing.T) {
	r := newRig(t)
	r.policy.Alerts.Webhook = ""
	a := r.open()
	watcher, err := a.kv.Watch(r.Context(), "key.>")
	if err != nil {
		t.Fatal(err)
	}
	stop := r.run(a)
	a.Spent(r.now, alice, "", cents(5000, 500, 0))
	for <-watcher.Updates() == nil { // the key's alert is claimed after the system's
		continue
	}
	stop()
	r.count(r.log.String(), map[string]int{"the system has reached 50%": 1})
}

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"claude-sonnet-4.5":        "`claude-sonnet-4.5`",
		"ลูกค้า":                   "`ลูกค้า`",
		"<!channel> & <@U1>":       "`&lt;!channel&gt; &amp; &lt;@U1&gt;`",
		"@here":                    "`@\u200bhere`",
		"https://shop.example/pay": "`https:\u200b//shop.\u200bexample/pay`",
		"a`\n*b*\u202e":            "`a' *b* `",
	} {
		if got := inert(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestAMessageIsBounded(t *testing.T) {
	var alerts []*alert
	for range 1000 {
		alerts = append(alerts, &alert{Model: strings.Repeat("&", 5000), State: status.Open, Reason: strings.Repeat("&", maxReason)})
	}
	if text := compose(alerts); len(text) > 2*maxMessage || !strings.HasSuffix(text, "more alerts are in Sluice's log.") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-40:])
	}
}

func BenchmarkSpent(b *testing.B) {
	p := &policy.Policy{Budget: policy.Budget{Daily: policy.Dollar, Timezone: time.UTC}, Alerts: policy.Alerts{Thresholds: []float64{0.5, 0.8, 0.95}}}
	a, now := &Alerter{current: func() *policy.Policy { return p }, periods: map[string]*period{}}, time.Now()
	for _, spent := range []policy.Money{10, 96} {
		b.Run(fmt.Sprint("percent=", int(spent)), func(b *testing.B) {
			for b.Loop() {
				a.Spent(now, alice, "free", cents(spent, 0, 0))
			}
		})
	}
}

func TestAMonthlyThresholdIsToldOnceInItsMonth(t *testing.T) {
	r := newRig(t)
	r.policy.Keys["shop"].Team = "web"
	r.policy.Teams = map[string]*policy.Team{"web": {Name: "web", MonthlyBudget: 10 * policy.Dollar}}
	spent := budget.Balances{Month: budget.ByScope{System: budget.Balance{Spent: 7 * policy.Dollar}, Team: budget.Balance{Spent: 6 * policy.Dollar}}}
	first := time.Date(r.now.Year(), r.now.Month()+1, 1, 12, 0, 0, 0, time.UTC)
	tell := func(at time.Time) string {
		a := r.open()
		a.now = func() time.Time { return at }
		defer r.run(a)()
		a.Spent(at, alice, "", spent)
		r.now = at
		return r.drain(a)
	}
	r.count(tell(first), map[string]int{"The monthly budget of team `web` has reached 50%: $6.00 of $10.00": 1, "in " + first.Format("2006-01") + ": $7.00": 1})
	r.count(tell(first.AddDate(0, 0, 20)), map[string]int{"budget": 0})
	r.count(tell(first.AddDate(0, 1, 0)), map[string]int{"team `web` has reached 50%": 1})

	bucket, err := r.open().monthlyKV.Status(t.Context())
	if err != nil || bucket.TTL() < 32*24*time.Hour {
		t.Errorf("the records of a month do not outlast it: %v, %v", bucket, err)
	}
}
