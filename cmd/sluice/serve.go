package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/settings"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: "Run the roles in SLUICE_ROLES: by default all three, on an embedded NATS server.\n" +
			"It needs SLUICE_PROVIDER_URL or SLUICE_POLICY. `sluice check` shows what the settings mean.",
		Example: "  SLUICE_PROVIDER_URL=https://api.openai.com/v1 SLUICE_PROVIDER_KEY=$OPENAI_API_KEY SLUICE_RPM=500 sluice serve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := settings.Load()
			if err != nil {
				return err
			}
			p, err := s.LoadPolicy()
			if err != nil {
				return err
			}
			log := newLogger(cmd.ErrOrStderr(), s)
			slog.SetDefault(log)
			go tuneGC(cmd.Context())
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			context.AfterFunc(cmd.Context(), func() { tellSystemd(log, daemon.SdNotifyStopping) })
			ready := func() { tellSystemd(log, daemon.SdNotifyReady) }
			return node.Serve(cmd.Context(), node.Config{Settings: s, Policy: p, Reload: reload, Ready: ready, Log: log})
		},
	}
}

// tellSystemd does nothing unless the process is a service of Type=notify.
func tellSystemd(log *slog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn("cannot notify systemd", "state", state, "error", err)
	}
}

func newLogger(w io.Writer, s settings.Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
