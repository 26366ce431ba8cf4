package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who is flooding, what is down and what it costs",
		Args:  cobra.NoArgs,
	}
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (overview.Status, error) {
		return client.Status(cmd.Context())
	}, terminal.Status)
}
