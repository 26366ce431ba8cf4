package spend

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/policy"
)

type Book struct{}
type Ledger struct{}

func Open(ctx context.Context, conn *broker.Conn, log *slog.Logger) (*Book, error) {
	return &Book{}, nil
}
func (b *Book) Close(ctx context.Context) error { return nil }
func (b *Book) Write(e Entry) <-chan struct{}   { c := make(chan struct{}); close(c); return c }
func (b *Book) Usage(ctx context.Context, budget policy.Budget, from, to string) ([]wire.UsageRow, error) {
	return nil, nil
}
func (b *Book) Follow(budget policy.Budget, changed func(wire.Owner)) *Ledger { return &Ledger{} }
func (l *Ledger) Run(ctx context.Context) error                               { <-ctx.Done(); return nil }
func (l *Ledger) SetBudget(policy.Budget)                                     {}
func (l *Ledger) CatchUp(ctx context.Context) error                           { return nil }
func (l *Ledger) Accounts(now time.Time, o wire.Owner) wire.Accounts          { return wire.Accounts{} }
func (l *Ledger) Hold(now time.Time, id wire.AttemptID, o wire.Owner, model string, amount policy.Money) {
}
func (l *Ledger) OpenHolds() []Entry             { return nil }
func (l *Ledger) Spend(now time.Time) wire.Spend { return wire.Spend{} }
func (l *Ledger) Keep(ctx context.Context)       { <-ctx.Done() }
