package overview_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const testPolicy = `
providers:
  shared: {url: "http://127.0.0.1:1/v1", rpm: 6000}
  free: {url: "http://127.0.0.1:2/v1"}
models:
  a: {provider: shared, price: 1, max_output: 10}
  b: {provider: shared, price: 1, max_output: 10}
  spare: {provider: free, price: 1, max_output: 10}
  "*": {provider: free, rpm: 600, price: 1, max_output: 10}
keys:
  - {name: shop, key: the-secret-of-the-shop, daily_budget: 20}
budget: {daily: 50}
`

var (
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	shop     = work.Owner{Key: "shop"}
	bot, ann = work.Owner{Key: "shop", User: "bot"}, work.Owner{Key: "shop", User: "ann"}
)

// A system repeats its statuses in simulated time.
type system struct {
	*overview.Recorder
	overview.Local

	now        time.Time
	dispatcher *status.Dispatcher
	processes  []status.Process
}

func healthy(t *testing.T) *system {
	t.Helper()
	p, err := policy.Parse([]byte(testPolicy), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &system{
		Recorder: overview.NewRecorder(noon), Local: overview.Local{Policy: p, Connected: true}, now: noon,
		dispatcher: &status.Dispatcher{Process: "d", Models: []status.Model{{Name: "a", Breaker: status.Closed, RPM: 6000, Running: 1}}},
		processes: []status.Process{
			{ID: "i", PID: 1, Host: "h", Roles: []string{"ingress"}, Policy: p.Digest},
			{ID: "d", PID: 2, Host: "h", Roles: []string{"dispatcher"}, Policy: p.Digest},
			{ID: "w", PID: 3, Host: "h", Roles: []string{"worker"}, Policy: p.Digest},
		},
	}
}

// run lets seconds pass. Messages come a little early and late by turns, right at the turn of a second.
func (s *system) run(seconds int) overview.Status {
	for half := range 2 * seconds {
		s.now = s.now.Add(time.Second / 2)
		at := s.now.Add(time.Duration(half%4-2) * time.Millisecond)
		for _, p := range s.processes {
			s.RecordProcess(at, p)
		}
		if s.dispatcher != nil && half%2 == 1 {
			s.RecordDispatcher(at, *s.dispatcher, s.Local)
		}
	}
	return s.Status(s.now, s.Local)
}

func (s *system) offer(refused int, users ...status.OwnerCount) {
	traffic := status.Traffic{Refused: refused, Busiest: users}
	for _, user := range users {
		traffic.Offered += user.Jobs
	}
	traffic.Keys = []status.OwnerCount{{Owner: shop, Jobs: traffic.Offered}}
	s.processes[0].Traffic = traffic
}

func load(o work.Owner, jobs int) status.OwnerCount { return status.OwnerCount{Owner: o, Jobs: jobs} }

func wantFinding(t *testing.T, name string, got overview.Finding, want string) {
	t.Helper()
	if text := string(got.Level) + ": " + got.Title + ". " + got.Detail; !strings.HasPrefix(text, want) {
		t.Errorf("%s:\n got %s\nwant %s", name, text, want)
	}
}

type story struct {
	name   string
	happen func(*system)
	want   string
}

func tell(t *testing.T, finding func(overview.Status) overview.Finding, stories []story) {
	t.Helper()
	for _, story := range stories {
		s := healthy(t)
		s.run(5)
		story.happen(s)
		wantFinding(t, story.name, finding(s.run(8)), story.want)
	}
}

func TestWhoIsFlooding(t *testing.T) {
	queue := func(s *system, holder work.Owner) {
		s.dispatcher.Queued, s.dispatcher.DrainTime, s.dispatcher.Load.Heaviest = 1000, 10*time.Second, []status.OwnerCount{load(holder, 900)}
	}
	tell(t, func(s overview.Status) overview.Finding { return s.Traffic }, []story{
		{"one busy user within the limit", func(s *system) { s.offer(0, load(ann, 40)) }, "ok: Nobody is flooding"},
		{"refused at the bucket, with nothing queued", func(s *system) { s.offer(90, load(bot, 95), load(ann, 5)) },
			"critical: User “bot” of key “shop” is flooding. It sends 190 of the 200 calls a second"},
		{"admitted faster than the limit", func(s *system) { s.offer(0, load(bot, 200)); queue(s, bot) }, "critical: User “bot” of key “shop” is flooding"},
		{"admitted within rpm, and faster than calls end", func(s *system) { s.offer(0, load(bot, 20)); queue(s, bot); s.dispatcher.Sent = 2 },
			"critical: User “bot” of key “shop” is flooding"},
		{"a backlog that does not grow", func(s *system) { s.offer(0, load(bot, 20)); queue(s, bot); s.dispatcher.Sent = 40 },
			"critical: User “bot” of key “shop” fills the queue"},
		{"a spike that is over", func(s *system) { queue(s, bot) }, "critical: User “bot” of key “shop” fills the queue. It has 900 of the 1,000"},
		{"rotating ids", func(s *system) {
			s.offer(100, load(bot, 60), load(ann, 60), load(work.Owner{Key: "shop", User: "c"}, 60))
		}, "critical: Key “shop” is flooding"},
		{"paused", func(s *system) { s.offer(90, load(bot, 95)); s.Pauses = []work.Selector{{Key: "shop", User: "bot"}} },
			"warning: User “bot” of key “shop” is flooding. It is paused."},
		{"everyone refused for want of budget", func(s *system) { s.offer(0, load(ann, 40)); s.dispatcher.Unpaid = 80 },
			"ok: Nobody is flooding. Each second 80 calls come in, 80 are refused"},
		{"a name that would clear the screen", func(s *system) { s.offer(90, load(work.Owner{User: "\x1b[2J\u202e"}, 95)) },
			`critical: User “\x1b[2J\u202e” is flooding`},
	})
}

func TestWhatIsDown(t *testing.T) {
	tell(t, func(s overview.Status) overview.Finding { return s.Health }, []story{
		{"nothing", func(*system) {}, "ok: Nothing is down"},
		{"NATS", func(s *system) { s.Connected = false }, "critical: NATS is out of reach"},
		{"the dispatcher", func(s *system) { s.dispatcher = nil }, "critical: No dispatcher is heard"},
		{"the only worker, killed", func(s *system) { s.processes = s.processes[:2] }, "critical: No worker is heard"},
		{"one of two workers, killed", func(s *system) { s.processes[2].ID = "w2" }, "warning: Process 3 on h has gone silent"},
		{"one of two workers, stopped", func(s *system) {
			s.RecordProcess(s.now, status.Process{ID: "w", Gone: true})
			s.processes[2].ID = "w2"
		}, "ok: Nothing is down"},
		{"a model, which matters more than a policy", func(s *system) { s.dispatcher.Models[0].Breaker, s.processes[0].Policy = status.Open, "x" },
			"critical: Model “a” is down"},
		{"a flaky model", func(s *system) { s.dispatcher.Models[0].Successes, s.dispatcher.Models[0].Failures = 7, 3 }, "warning: Model “a” failed 30%"},
		{"a different policy", func(s *system) { s.processes[2].Policy = "x" }, "warning: Process 3 on h has a different policy"},
		{"a bad file", func(s *system) { s.processes[0].PolicyError = "line 3:\n  no" },
			"warning: Process 1 on h refused its policy file. The old policy stays in force. line 3: no"},
	})
	wantFinding(t, "just started", healthy(t).run(0).Health, "unknown: Listening")
}

func TestWhatItCosts(t *testing.T) {
	tell(t, func(s overview.Status) overview.Finding { return s.Money }, []story{
		{"no dispatcher", func(s *system) { s.dispatcher = nil }, "unknown: Spend is unknown"},
		{"all of it", func(s *system) { s.dispatcher.Spend.System.Spent = 50 * policy.Dollar }, "critical: $50.00 of $50.00 spent today. The budget is used up"},
		{"most of a key's", func(s *system) {
			s.dispatcher.Spend.Keys = []status.Spender{{Owner: shop, Balance: budget.Balance{Spent: 17 * policy.Dollar}}}
		}, "warning: $0.00 of $50.00 spent today. The budget resets in 12 h. Key “shop” has used 85% of its $20.00."},
	})

	s := healthy(t)
	for range 100 {
		s.dispatcher.Spend.System.Spent += policy.Dollar / 100
		s.run(1)
	}
	wantFinding(t, "a cent a second", s.run(0).Money,
		"warning: $1.00 of $50.00 spent today. The last minute’s pace is $36.00 an hour. At that pace, the budget runs out in 82 min.")
}

func TestTheLimitCountsWhatIsSharedOnce(t *testing.T) {
	busy := func(name string, rpm float64) status.Model {
		return status.Model{Name: name, RPM: rpm, Queued: 1}
	}
	for name, c := range map[string]struct {
		models []status.Model
		want   float64
	}{
		"one account":          {[]status.Model{busy("a", 6000), busy("b", 6000)}, 100},
		"only its limit":       {[]status.Model{busy("a", 0)}, 100},
		"slowed by 429s":       {[]status.Model{busy("a", 3000)}, 50},
		"two accounts":         {[]status.Model{busy("a", 6000), busy("x", 600)}, 110},
		"names of a wildcard":  {[]status.Model{busy("x", 600), busy("y", 600)}, 10},
		"a paused model":       {[]status.Model{busy("a", 6000), busy("held", 600)}, 100},
		"an idle fallback":     {[]status.Model{busy("a", 6000), {Name: "spare"}}, 100},
		"an open breaker":      {[]status.Model{{Name: "a", RPM: 6000, Queued: 1, Breaker: status.Open}, busy("x", 600)}, 10},
		"a model without one":  {[]status.Model{busy("a", 6000), busy("spare", 0)}, math.Inf(1)},
		"before the first job": {[]status.Model{{Name: "a", RPM: 6000}, {Name: "x", RPM: 600}}, 110},
	} {
		s := healthy(t)
		s.dispatcher.Models, s.Pauses = c.models, []work.Selector{{Model: "held"}}
		got := math.Inf(1)
		if limit := s.run(2).Rates.Limit; limit != nil {
			got = *limit
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestHistoryIsSmoothBoundedAndHonestAboutGaps(t *testing.T) {
	s := healthy(t)
	s.dispatcher.Sent = 100
	s.offer(0, load(ann, 50))
	s.run(1500)
	s.dispatcher = nil
	s.run(10)

	h := s.History(s.now)
	if len(h.Time) < 590 || len(h.Time) > 600 {
		t.Fatalf("%d seconds of history, want ten minutes", len(h.Time))
	}
	for i := range len(h.Time) - 12 {
		if math.Abs(h.Offered[i]-100) > 1 || h.Sent[i] == nil || math.Abs(*h.Sent[i]-100) > 1 || h.Time[i+1] != h.Time[i]+1 {
			t.Fatalf("second %d: a steady 100 is drawn as %v offered and %v sent", i, h.Offered[i], h.Sent[i])
		}
	}
	if last := len(h.Time) - 1; h.Sent[last] != nil || h.Queued[last] != nil {
		t.Error("a second without a dispatcher has figures that only a dispatcher knows")
	}
}
