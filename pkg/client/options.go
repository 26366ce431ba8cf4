package client

import (
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

// An Option sets a header of a request.
type Option func(nats.Header)

// WithKey gives the caller's Sluice key.
func WithKey(key string) Option { return WithHeader("Authorization", "Bearer "+key) }

// WithUser names the user that the call is for. Sluice believes it from a key
// that has names_users, or where there are no keys. A job is visible only to
// its user, so look it up with the same one.
func WithUser(id string) Option { return WithHeader("X-User-Id", id) }

// WithTier names the user's tier, and is believed where [WithUser] is.
func WithTier(tier string) Option { return WithHeader("X-User-Tier", tier) }

// WithMaxWait bounds how long the job may queue, up to the policy's own bound.
func WithMaxWait(wait time.Duration) Option { return WithHeader("Sluice-Max-Wait", wait.String()) }

// WithBackground makes the job take only capacity that nobody else wants.
func WithBackground() Option { return WithHeader("Sluice-Priority", "background") }

// WithDeadline says when a background job should be finished. If it would
// otherwise be late, it rises to its key's ordinary share.
func WithDeadline(deadline time.Time) Option {
	return WithHeader("Sluice-Deadline", deadline.Format(time.RFC3339Nano))
}

// WithBatch says that a background or async job is a part of a larger piece of work, of
// which so many jobs are still to be sent after this one. The deadline and the
// expected finish of background work then count those too.
func WithBatch(name string, remaining int) Option {
	return func(header nats.Header) {
		header.Set("Sluice-Batch", name)
		header.Set("Sluice-Remaining", strconv.Itoa(remaining))
	}
}

// WithIdempotencyKey makes a repeat of the call join the first job and get its
// result. Give it to a call, not to [New].
func WithIdempotencyKey(key string) Option { return WithHeader("Idempotency-Key", key) }

// WithHeader sets any other header, such as traceparent or anthropic-beta.
func WithHeader(name, value string) Option {
	return func(header nats.Header) { header.Set(name, value) }
}
