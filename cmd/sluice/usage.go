package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Report calls, tokens and cost by day, key, user or model",
		Example: "  sluice usage --by key,model\n  sluice usage --by day,user --from 2026-01-01 --to 2026-01-31 --csv",
		Args:    cobra.NoArgs,
	}
	by := cmd.Flags().StringSlice("by", []string{"day"}, "`groups`: any of day, key, user and model")
	from := cmd.Flags().String("from", "", "first day, as `YYYY-MM-DD` (default six days before --to)")
	to := cmd.Flags().String("to", "", "last day, as `YYYY-MM-DD` (default today, in the budget's time zone)")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV")
	usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.Usage, error) {
		return client.Usage(cmd.Context(), *by, *from, *to)
	}, func(w io.Writer, usage admin.Usage) error {
		if *asCSV {
			return terminal.UsageCSV(w, usage)
		}
		return terminal.Usage(w, usage)
	})
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	return cmd
}
