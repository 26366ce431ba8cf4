package policy

import (
	"cmp"
	"time"
)

// RequestLog bounds the log of requests. Its zero value stands for the defaults, so that it is no part of
// the digest of a policy that does not set it.
type RequestLog struct {
	Off      bool
	Keep     time.Duration
	MaxBytes int64
}

// WithDefaults fills in the bounds that the policy leaves out.
func (l RequestLog) WithDefaults() RequestLog {
	l.Keep, l.MaxBytes = cmp.Or(l.Keep, 7*day), cmp.Or(l.MaxBytes, 1<<30)
	return l
}

func (r *reader) readRequestLog(v value) {
	l := &r.policy.RequestLog
	f := v.fields("keep", "max_bytes")
	f["keep"].duration(&l.Keep, 0, 400*day)
	f["max_bytes"].size(&l.MaxBytes, 1<<40, "1TB")
	l.Off = f["keep"].given() && l.Keep == 0
}
