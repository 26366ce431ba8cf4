package policy

import (
	"cmp"
	"time"
)

// DefaultTier is the tier of a key that names none.
const DefaultTier = "standard"

// defaults returns the policy of an empty file. Reading a file overwrites what it gives.
func defaults() *Policy {
	return &Policy{
		Providers: map[string]*Provider{},
		Models:    map[string]*Model{},
		Keys:      map[string]*Key{},
		Tiers: map[string]*Tier{
			"open":     {Name: "open", Burst: 10000, Rate: 1000, Weight: 1},
			"standard": {Name: "standard", Burst: 20, Rate: 2, Weight: 1},
			"free":     {Name: "free", Burst: 10, Rate: 1, Weight: 1},
			"pro":      {Name: "pro", Burst: 60, Rate: 5, Weight: 3},
			"vip":      {Name: "vip", Burst: 200, Rate: 20, Weight: 10},
		},
		Budget:   Budget{Timezone: time.UTC, DegradeAt: 0.9},
		Alerts:   Alerts{Thresholds: []float64{0.5, 0.8, 0.95}, Cooldown: 5 * time.Minute},
		Breaker:  Breaker{Failures: 5, Cooldown: time.Minute, Probes: 3, Successes: 2},
		Retry:    Retry{Attempts: 3, Base: time.Second, Max: 32 * time.Second},
		Timeouts: Timeouts{FirstToken: 5 * time.Minute, Idle: 5 * time.Minute, Total: 30 * time.Minute},
		Queue: Queue{
			MaxJobs: 1_000_000, MaxBytes: 10 << 30, MaxBody: 32 << 20,
			MaxWait: 4 * time.Minute, MaxWaitAsync: day, Keepalive: 15 * time.Second, KeepResults: day,
		},
	}
}

func newModel(name string) *Model {
	return &Model{Name: name, FallbackAfter: 30 * time.Second}
}

func (l Limits) withDefaults() Limits {
	l.Burst = max(1, l.Burst)
	l.TokenBurst = cmp.Or(l.TokenBurst, (l.TPM+59)/60)
	return l
}
