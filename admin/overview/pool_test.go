package overview_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// pooled serves one model from members of 10, 20 and 30 calls a second, and 55 together.
func pooled(t *testing.T) *system {
	s := healthy(t)
	var err error
	s.Policy, err = policy.Parse([]byte(`
providers: {x: {url: "http://x.test"}, y: {url: "http://y.test"}, z: {url: "http://z.test"}}
models: {m: {rpm: 3300, pool: [{provider: x, rpm: 600}, {provider: y, rpm: 1200}, {provider: z, rpm: 1800}]}}`), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s.dispatcher.Models = nil
	for i, name := range []string{"x", "y", "z"} {
		s.dispatcher.Models = append(s.dispatcher.Models, status.Model{
			Name: "m", Provider: name, Breaker: status.Closed, RPM: 600 * float64(i+1), Running: i, Successes: 10 * i, MeanLatency: time.Duration(3*i) * time.Second,
			Member: &status.Member{Name: name, Rank: 1, Load: 0.5, InputTokens: 100, CachedTokens: 75, Spills: 2},
		})
	}
	return s
}

func TestAPoolIsOneModelWithMembers(t *testing.T) {
	models := pooled(t).run(5).Models
	if len(models) != 1 || len(models[0].Members) != 3 {
		t.Fatalf("got %+v", models)
	}
	if m := models[0]; m.Provider != "x" || m.Running != 3 || *m.MeanLatency != 5 || *m.SuccessRate != 1 {
		t.Errorf("the pool is %+v", m)
	}
	if m := models[0].Members[1]; m.Name != "y" || m.RPM != 1200 || *m.Load != 0.5 || *m.CachedShare != 0.75 || m.Spills != 2 {
		t.Errorf("its second member is %+v", m)
	}
}

func TestAPoolIsAsWellAsItsBestMember(t *testing.T) {
	for _, c := range []struct {
		name   string
		down   int
		pause  []work.Selector
		limit  float64
		health string
	}{
		{"all up", 0, nil, 55, "ok: Nothing is down"},
		{"one down", 1, nil, 50, "warning: Member “x” of model “m” is down"},
		{"one paused", 0, []work.Selector{{Provider: "z"}}, 30, "ok: Nothing is down"},
		{"one down and paused", 1, []work.Selector{{Model: "m", Provider: "x"}}, 50, "ok: Nothing is down"},
		{"all down", 3, nil, 0, "critical: Model “m” is down"},
		{"all down but a paused one", 2, []work.Selector{{Provider: "z"}}, 0, "critical: Model “m” is down"},
	} {
		s := pooled(t)
		s.Pauses = c.pause
		for i := range c.down {
			s.dispatcher.Models[i].Breaker = status.Open
		}
		got := s.run(5)
		wantFinding(t, c.name, got.Health, c.health)
		m := got.Models[0]
		if *got.Rates.Limit != c.limit || c.limit > 0 && m.RPM != 60*c.limit || m.Paused || (m.Breaker == status.Open) != (got.Health.Level == overview.Critical) {
			t.Errorf("%s: the limit is %v, want %v; the pool is %+v", c.name, *got.Rates.Limit, c.limit, m.Condition)
		}
	}
}
