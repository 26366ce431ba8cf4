package main

import (
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/demo"
)

func demoCommand() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a spike fail without Sluice and succeed with it; needs no key",
		Long: "Send one spike straight at a simulated provider, and the same spike through Sluice. Then stay up for curl.\n\n" +
			"It listens on SLUICE_LISTEN, SLUICE_ADMIN_LISTEN and SLUICE_NATS_LISTEN, or else on the usual ports, or else on free ones.\n" +
			"Its store is temporary, and nothing leaves this machine.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Neither a closed pipe nor a closed terminal may end the process before its store is removed.
			signal.Ignore(syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
			options.Listen, options.AdminListen, options.NATSListen = env("SLUICE_LISTEN"), env("SLUICE_ADMIN_LISTEN"), env("SLUICE_NATS_LISTEN")
			token, err := adminToken()
			if err != nil {
				return err
			}
			options.AdminToken = token
			options.AllowAnonymous, _ = strconv.ParseBool(env("SLUICE_ALLOW_ANONYMOUS")) // all else is no
			options.Out, options.Errors = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return demo.Run(ctx, options)
		},
	}
	cmd.Flags().IntVar(&options.Flood, "calls", 1500, "calls that the spam bot sends in one second")
	cmd.Flags().BoolVar(&options.Exit, "exit", false, "exit after the show")
	return cmd
}
