// Package alert tells a Slack-compatible webhook about budgets and breakers.
package alert

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/policy"
)

type Alerter struct{}

func Open(ctx context.Context, conn *broker.Conn, current func() *policy.Policy, log *slog.Logger) (*Alerter, error) {
	return &Alerter{}, nil
}
func (a *Alerter) Run(ctx context.Context)                                                { <-ctx.Done() }
func (a *Alerter) Spent(now time.Time, o wire.Owner, tier string, accounts wire.Accounts) {}
func (a *Alerter) Exhausted(now time.Time, o wire.Owner, tier string, scope wire.Scope, accounts wire.Accounts) {
}
func (a *Alerter) Breaker(now time.Time, model string, state wire.BreakerState, reason string) {}
