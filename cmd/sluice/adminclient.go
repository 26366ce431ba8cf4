package main

import (
	"cmp"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

// usesAdminAPI completes a command that makes one call to the admin API, and prints the answer for people or as JSON.
func usesAdminAPI[Answer any](
	cmd *cobra.Command, ask func(client *admin.Client, args []string) (Answer, error), write func(io.Writer, Answer) error,
) *cobra.Command {
	const defaultAddress = "127.0.0.1:8081"
	address := cmd.Flags().String("admin", "", "`URL` or host:port of the admin port (default $SLUICE_ADMIN_LISTEN, or "+defaultAddress+")")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := admin.NewClient(cmp.Or(*address, os.Getenv("SLUICE_ADMIN_LISTEN"), defaultAddress), os.Getenv("SLUICE_ADMIN_TOKEN"))
		if err != nil {
			return err
		}
		answer, err := ask(client, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return terminal.JSON(cmd.OutOrStdout(), answer)
		}
		return write(cmd.OutOrStdout(), answer)
	}
	return cmd
}
