// Package core decides which job leaves next, for which model, and when.
package core

import (
	"time"

	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/policy"
)

// Core is the dispatcher's state machine.
type Core struct{}

func New(p *policy.Policy, purse Purse, seed uint64) *Core                                { return &Core{} }
func (c *Core) SetPolicy(now time.Time, p *policy.Policy)                                 {}
func (c *Core) SetPauses(now time.Time, targets []wire.Target)                            {}
func (c *Core) SetSlots(n int)                                                            {}
func (c *Core) Add(now time.Time, job wire.Job, seq uint64, waited time.Duration)         {}
func (c *Core) Remove(now time.Time, id string)                                           {}
func (c *Core) Has(id string) bool                                                        { return false }
func (c *Core) BeginTerm(now time.Time, epoch uint64, fresh bool, last []wire.ModelState) {}
func (c *Core) Adopt(now time.Time, call wire.Call) bool                                  { return false }
func (c *Core) Report(now time.Time, o wire.Outcome)                                      {}
func (c *Core) MoneyChanged(now time.Time, o wire.Owner)                                  {}
func (c *Core) Dispatch(now time.Time) Step                                               { return Step{} }
func (c *Core) CancelQueued(now time.Time, t wire.Target) int                             { return 0 }
func (c *Core) Place(now time.Time, id string) wire.Place                                 { return wire.Place{} }
func (c *Core) Load() wire.Load                                                           { return wire.Load{} }
func (c *Core) Pulse(now time.Time) wire.Pulse                                            { return wire.Pulse{} }
