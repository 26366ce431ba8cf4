package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func dismissCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "dismiss", Short: "End the notices of data that the store has lost", Args: cobra.NoArgs}
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.Dismissed, error) {
		return client.DismissLosses(cmd.Context())
	}, terminal.Dismissed)
}
