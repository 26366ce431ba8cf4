// Command sluice is a queueing gateway for LLM APIs.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "A queueing gateway for LLM APIs: spikes queue rather than fail",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		serveCommand(), demoCommand(), simulateCommand(), checkCommand(), benchCommand(),
		submitCommand(), jobsCommand(),
		statusCommand(), requestsCommand(), usageCommand(), spendCommand(), keysCommand(), teamsCommand(), pauseCommand(), resumeCommand(),
		backupCommand(), restoreCommand(), dismissCommand(),
		&cobra.Command{
			Use: "version", Short: "Print the version", Args: cobra.NoArgs,
			Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "sluice", version.String()) },
		},
	)
	return root
}
