package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/pkg/policy"
)

// tokenCounts is a call's tokens as each token limit counts them.
type tokenCounts struct{ total, input, output float64 }

// tokenNeed is what a call asks of each token limit.
type tokenNeed struct{ total, input, output pace.Need }

func (n tokenNeed) reserved() tokenCounts {
	return tokenCounts{n.total.Reserved, n.input.Reserved, n.output.Reserved}
}

func (n tokenNeed) likely() tokenCounts {
	return tokenCounts{n.total.Likely, n.input.Likely, n.output.Likely}
}

// boundBy keeps a need within a minute of each limit. Asking for a billion tokens must not close the model for days.
func (n *tokenNeed) boundBy(l *policy.Limits) {
	bound := func(need *pace.Need, minute int64) {
		if minute > 0 {
			need.Reserved, need.Likely = min(need.Reserved, float64(minute)), min(need.Likely, float64(minute))
		}
	}
	bound(&n.total, l.TPM)
	bound(&n.input, l.InputTPM)
	bound(&n.output, l.OutputTPM)
}

// tokenLimits is tpm, input_tpm and output_tpm together. A call must pass all three.
type tokenLimits struct {
	total, input, output pace.Tokens
	split                bool // input or output has a limit of its own
}

func (t *tokenLimits) SetLimits(now moment, l policy.Limits) {
	var burst int64 // a second of each limit
	if written := l.TokenBurst != (l.TPM+59)/60; written {
		burst = l.TokenBurst
	}
	t.total.SetLimit(now, l.TPM, l.TokenBurst)
	t.input.SetLimit(now, l.InputTPM, burst)
	t.output.SetLimit(now, l.OutputTPM, burst)
	t.split = l.InputTPM > 0 || l.OutputTPM > 0
}

func (t *tokenLimits) ReadyAt(n tokenNeed) moment {
	at := t.total.ReadyAt(n.total)
	if t.split {
		at = max(at, t.input.ReadyAt(n.input), t.output.ReadyAt(n.output))
	}
	return at
}

func (t *tokenLimits) SaveFor(now moment, n tokenNeed) moment {
	return max(t.total.SaveFor(now, n.total), t.input.SaveFor(now, n.input), t.output.SaveFor(now, n.output))
}

func (t *tokenLimits) EndSaving() {
	t.total.EndSaving()
	t.input.EndSaving()
	t.output.EndSaving()
}

func (t *tokenLimits) Take(now moment, n tokenNeed) {
	t.total.Take(now, n.total)
	if t.split {
		t.input.Take(now, n.input)
		t.output.Take(now, n.output)
	}
}

func (t *tokenLimits) Correct(now moment, n tokenNeed, used tokenCounts) {
	t.total.Correct(now, n.total, used.total)
	if t.split {
		t.input.Correct(now, n.input, used.input)
		t.output.Correct(now, n.output, used.output)
	}
}

// Seconds returns how long the scarcest limit takes to earn so many tokens.
func (t *tokenLimits) Seconds(c tokenCounts) float64 {
	return max(t.total.Seconds(c.total), t.input.Seconds(c.input), t.output.Seconds(c.output))
}

func (t *tokenLimits) Debt(now moment) time.Duration {
	return max(t.total.Debt(now), t.input.Debt(now), t.output.Debt(now))
}

func (t *tokenLimits) Drain(now moment, debt time.Duration) {
	t.total.Drain(now, debt)
	t.input.Drain(now, debt)
	t.output.Drain(now, debt)
}

func (t *tokenLimits) Ease(now moment, pause time.Duration) {
	t.total.Ease(now, pause)
	t.input.Ease(now, pause)
	t.output.Ease(now, pause)
}

func limitsTokens(l *policy.Limits) bool { return l.TPM > 0 || l.InputTPM > 0 || l.OutputTPM > 0 }
