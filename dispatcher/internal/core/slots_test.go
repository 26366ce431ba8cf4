package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

func TestSlowCallsLeaveSlotsForOthersWhoHaveCalledLately(t *testing.T) {
	limits := map[string]struct {
		policy string
		slots  int
	}{
		"a model's":    {`models: {a: {provider: p, concurrency: 20}}`, 1000},
		"a provider's": {"providers: {p: {url: 'http://p.test/v1', concurrency: 20}}\n" + oneModel, 1000},
		"the workers'": {oneModel, 20},
	}
	floods := map[string]struct {
		key string
		ids int
	}{"another key": {"agents", 1}, "many ids of another key": {"agents", 50}, "another user of the key": {"shop", 1}}
	for limitName, limit := range limits {
		for floodName, flood := range floods {
			t.Run(limitName+", "+floodName, func(t *testing.T) {
				s := newSim(t, mustPolicy(t, limit.policy))
				s.SetSlots(limit.slots)
				s.provider = func(call sent) attempt.Outcome {
					if isCustomer(call) {
						return answerIn(sec)(call)
					}
					return answerIn(40 * sec)(call)
				}
				s.every(3*sec, 40, func(int) { s.add(1, chat("shop", "customer", "a")) })
				s.run(2 * sec)
				for i := range 500 {
					s.add(1, chat(flood.key, fmt.Sprint("slow", i%flood.ids), "a"))
				}
				s.run(0)
				want(t, "slow calls running", s.running.Len(), 18)
				s.run(2 * time.Minute)
				want(t, "short calls", s.count(isCustomer), 40)
				want(t, "their longest wait", waitPercentile(s.where(isCustomer), 100), 0)
				s.run(calledLately - 3*sec)
				want(t, "slow calls running once they are alone", s.running.Len(), 20)
			})
		}
	}
}

func TestNoSlotIsKeptOfFewerThanTen(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, concurrency: 9}}`))
	s.add(1, chat("shop", "customer", "a"))
	s.run(sec)
	s.add(20, chat("agents", "slow", "a"))
	s.run(0)
	want(t, "running", s.running.Len(), 9)
}
