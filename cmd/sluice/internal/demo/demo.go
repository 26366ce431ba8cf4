// Package demo sends one spike straight at a simulated provider, and the same spike through Sluice.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
)

const (
	// maxFlood is within the bucket of a keyless API's user, and within the demo's budget.
	maxFlood = 5000
	// There is one customer for so many of the flood's calls, up to maxCustomers.
	callsForEachCustomer = 10
	maxCustomers         = 40
	promptBytes          = 1024
)

// Options are what the demo is given.
type Options struct {
	// An empty address is the usual one, or a free port if that is taken.
	Listen, AdminListen, NATSListen string
	AdminToken                      string
	AllowAnonymous                  bool

	Flood int  // the spam bot's calls
	Exit  bool // return after the scenario, and not when the context ends

	Out, Errors io.Writer
}

// Run plays the scenario, and then keeps Sluice up. Ending ctx is the usual way to stop it, and no error.
func Run(ctx context.Context, o Options) error {
	if o.Flood < 1 || o.Flood > maxFlood {
		return fmt.Errorf("--calls is %d: give 1 to %d, or use sluice bench for more", o.Flood, maxFlood)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dataDir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return fmt.Errorf("make a temporary store: %w", err)
	}
	defer os.RemoveAll(dataDir)
	provider, err := startProvider()
	if err != nil {
		return err
	}
	defer provider.stop()
	sluice, err := startSluice(ctx, o, provider.url, dataDir)
	if err != nil {
		return err
	}
	defer sluice.Stop()

	s := scenario{screen: screen{o.Out, stop}, flood: o.Flood, customers: min(maxCustomers, o.Flood/callsForEachCustomer+1)}
	err = s.run(ctx, sluice, provider)
	if ctx.Err() == nil && (err != nil || o.Exit) {
		return err
	}
	if ctx.Err() == nil {
		s.printNextSteps(sluice)
	}
	return sluice.Wait(ctx)
}
