package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Report calls, tokens and cost by day, month, team, key, user, model or provider",
		Example: "  sluice usage --by key,model\n  sluice usage --by day,user --from 2026-01-01 --to 2026-01-31 --csv\n" +
			"  sluice usage --by month,provider --team web --from 2026-01",
		Args: cobra.NoArgs,
	}
	var query admin.UsageQuery
	cmd.Flags().StringSliceVar(&query.By, "by", []string{"day"}, "`groups`: any of day, month, team, key, user, model and provider")
	cmd.Flags().StringVar(&query.From, "from", "", "first day, as `YYYY-MM-DD` or YYYY-MM (default six days before --to; by month, the 1st)")
	cmd.Flags().StringVar(&query.To, "to", "", "last day, as `YYYY-MM-DD` or YYYY-MM (default today, in the budget's time zone)")
	cmd.Flags().StringVar(&query.Key, "key", "", "only the usage of the key of this `name`")
	cmd.Flags().StringVar(&query.Team, "team", "", "only the usage of the team of this `name`")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV")
	usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.Usage, error) {
		return client.QueryUsage(cmd.Context(), query)
	}, func(w io.Writer, usage admin.Usage) error {
		if *asCSV {
			return usage.WriteCSV(w)
		}
		return terminal.Usage(w, usage)
	})
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	return cmd
}
