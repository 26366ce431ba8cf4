package dispatcher

import (
	"testing"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestALostAttemptIsChargedForTheTimeThatItRan(t *testing.T) {
	p, err := policy.Parse([]byte(`
providers: {sim: {url: "http://sim"}}
models: {m: {provider: sim, price: {input: 1000, output: 2000}, timeouts: {total: 1m}}}`), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	hold := spend.Entry{Model: "m", Provider: "sim", Usage: work.Usage{Input: 10, Output: 5000}}
	for _, c := range []struct {
		ran             time.Duration
		choices, output int64
	}{{0, 0, 1}, {2 * time.Second, 0, 100}, {time.Hour, 0, 3000}, {time.Second, 3, 150}, {time.Minute, 3, 5000}} {
		hold.Choices = c.choices
		e := forfeit(p, hold, c.ran)
		if e.Usage != (work.Usage{Input: 10, Output: c.output, Estimated: true}) || e.Amount != policy.Money(10+2*c.output)*policy.Dollar/1000 {
			t.Errorf("%+v: charged %s for %+v", c, e.Amount, e.Usage)
		}
	}
	hold.Provider = ""
	if e := forfeit(p, hold, time.Second); e.Usage.Estimated {
		t.Errorf("a hold of no known price was charged %s, and not in full", e.Amount)
	}
}

func TestALostAttemptIsChargedInTheServiceTierThatItAskedFor(t *testing.T) {
	p, err := policy.Parse([]byte(`
providers: {sim: {url: "http://sim"}}
models: {m: {provider: sim, price: {input: 1000, output: 1000, service_tiers: {priority: 2, flex: 0.5, us: 1.5}}}}`), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for service, cents := range map[work.Service]policy.Money{
		{}: 6, {Tier: "flex"}: 6, {Tier: "auto"}: 6, {Tier: "priority"}: 12, {Speed: "fast", Region: "us"}: 18,
	} {
		var grant core.Grant
		grant.Model, grant.Spec = "m", p.Model("m").Targets()[0]
		grant.Size = work.Size{Input: 10, Output: 1000, Choices: 1, Terms: work.Terms{Service: service}}
		e := forfeit(p, holdEntry(p, grant, time.Now()), time.Second)
		if e.Amount != cents*policy.Dollar/100 {
			t.Errorf("%+v: charged %s, want %d cents", service, e.Amount, cents)
		}
	}
}
