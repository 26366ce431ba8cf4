package dispatcher

import (
	"testing"
	"time"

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
