package bucket

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The independent answer is a bucket that counts its content, in nanoseconds of refill.
func TestGCRAAgreesWithACountingBucket(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := Limit{Burst: rapid.IntRange(1, 20).Draw(t, "burst"), Rate: rapid.Float64Range(0.1, 100).Draw(t, "rate")}
		maxWait := time.Duration(rapid.IntRange(0, 2).Draw(t, "maxWait")) * time.Second
		token := time.Duration(float64(time.Second) / limit.Rate)
		size := time.Duration(limit.Burst) * token

		now, fullAt, content := time.Unix(1e9, 0), time.Time{}, size
		for _, pause := range rapid.SliceOfN(rapid.Int64Range(0, int64(3*token)), 1, 200).Draw(t, "pauses") {
			now, content = now.Add(time.Duration(pause)), min(size, content+time.Duration(pause))
			want := Decision{Wait: max(0, token-content)}
			want.Granted = want.Wait <= maxWait
			if want.Granted {
				content -= token
			}
			want.Remaining = int(max(0, content) / token)
			want.Next = time.Duration(want.Remaining+1)*token - content

			var got Decision
			got, fullAt = limit.take(now, fullAt, maxWait)
			if got != want {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestExtremeLimitsGrantTheFirstToken(t *testing.T) {
	for _, limit := range []Limit{{1e9, 1e-5}, {1e9, 1e9}, {1, 1e-5}, {1, 1e9}, {1e9, 0.1}} {
		if decision, _ := limit.take(time.Now(), time.Time{}, 0); !decision.Granted || limit.Window() <= 0 {
			t.Errorf("%+v: %+v, in a window of %s", limit, decision, limit.Window())
		}
	}
}
