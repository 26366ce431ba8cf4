package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
	"github.com/sluice/sluice/internal/apierror"
)

func spendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spend",
		Short: "Correct what has been spent",
		Args:  cobra.NoArgs, // so that a mistyped verb fails, rather than print help and succeed
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(adjustCommand())
	return cmd
}

func adjustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adjust",
		Short: "Book a signed correction to a key, a user or the system",
		Example: `  sluice spend adjust --key shop --amount -4.20 --reason "refunded by the provider"
  sluice spend adjust --amount 31.07 --month-only --reason "the invoice was higher"`,
		Args: cobra.NoArgs,
	}
	var a admin.Adjustment
	flags := cmd.Flags()
	flags.Var((*signedDollars)(&a.AmountUSD), "amount", "US `dollars` to add to what was spent; negative to take off")
	flags.StringVar(&a.Reason, "reason", "", "`text` that says why")
	flags.StringVar(&a.Key, "key", "", "`name` of the key, whose team follows (default the system alone)")
	flags.StringVar(&a.User, "user", "", "`id` of one of that key's users")
	flags.BoolVar(&a.MonthOnly, "month-only", false, "leave today's budgets alone, to correct an earlier day")
	flags.StringVar(&a.ID, "id", "", "`text` under which it is booked only once (default a new one)")
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (booked admin.BookedAdjustment, err error) {
		if a.AmountUSD == 0 {
			return booked, errors.New("give --amount in dollars, as in --amount -4.20")
		}
		if a.ID == "" {
			a.ID = rand.Text()
		}
		booked, err = client.Adjust(cmd.Context(), a)
		if problem, answered := errors.AsType[*apierror.Problem](err); err != nil && (!answered || problem.Code == apierror.StoreUnavailable) {
			err = fmt.Errorf("%w\nIt may have been booked all the same. Repeat it with --id %q, and it counts once", err, a.ID)
		}
		return booked, err
	}, terminal.Adjusted)
}

// signedDollars is a dollars flag that may start with a sign, as the amounts that usage prints do.
type signedDollars float64

func (d *signedDollars) String() string { return (*dollars)(d).String() }
func (d *signedDollars) Type() string   { return "dollars" }

func (d *signedDollars) Set(text string) error {
	size, negative := strings.CutPrefix(text, "-")
	if err := (*dollars)(d).Set(size); err != nil {
		return err
	}
	if negative {
		*d = -*d
	}
	return nil
}
