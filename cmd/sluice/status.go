package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/admin/picture"
	"github.com/sluice/sluice/internal/admin/terminal"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who is flooding, what is down and what it costs",
		Args:  cobra.NoArgs,
	}
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (picture.Status, error) {
		return client.Status(cmd.Context())
	}, terminal.Status)
}
