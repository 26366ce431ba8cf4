package broker

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
)

// tryTimeout bounds one try. An answer that is later than this was most likely lost in an election.
const tryTimeout = 2 * time.Second

type finalError struct{ error }

// Final marks an error that Retry must not retry.
func Final(err error) error { return finalError{err} }

// Retry calls try until it succeeds, it returns a Final error, or ctx ends; then it returns try's last error.
// A try that timed out may have taken effect, so try must be safe to repeat.
func Retry(ctx context.Context, try func(context.Context) error) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
		err := try(tryCtx)
		cancel()
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		if err == nil || errors.Is(err, nats.ErrConnectionClosed) || !Sleep(ctx, pause/2+rand.N(pause)) {
			return err
		}
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
