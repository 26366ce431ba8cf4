package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/check"
)

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate the settings and the policy, and print what they mean",
		Long: "Check reads the SLUICE_ variables and the policy as serve would, and connects to nothing.\n" +
			"FILE takes the place of SLUICE_POLICY.",
		Example: "  sluice check examples/ollama.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var file string
			if len(args) == 1 {
				file = args[0]
			}
			return check.Run(cmd.OutOrStdout(), file)
		},
	}
}
