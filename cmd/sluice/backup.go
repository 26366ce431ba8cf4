package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/backup"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/node/settings"
)

const whichStore = "It uses the first of these: the Sluice at --admin; the server in SLUICE_NATS_URL; SLUICE_DATA_DIR, if that is set and\n" +
	"no process has it; the Sluice that runs at SLUICE_ADMIN_LISTEN; the default data folder."

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy jobs, results, spend, keys and pauses to a file",
		Long:    "Copy the store to a file, whether or not Sluice is running. The file holds prompts and answers.\n\n" + whichStore,
		Example: "  sluice backup sluice.backup",
		Args:    oneFile,
	}
	address := addAdminFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store, err := findStore(cmd, *address, true)
		if err != nil {
			return err
		}
		defer store.Close()
		summary, err := backup.Save(args[0], func(out io.Writer) error { return store.Backup(cmd.Context(), out) })
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Saved %s, with spend, keys and pauses, from %s to %s.\n", human.Count(summary.Jobs, "job"), store, args[0])
		return err
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty store from a backup",
		Long:    "Fill the store from a backup. Running processes stop serving meanwhile, and start again by themselves.\n\n" + whichStore,
		Example: "  sluice restore sluice.backup",
		Args:    oneFile,
	}
	address := addAdminFlag(cmd)
	replace := cmd.Flags().Bool("replace", false, "delete the jobs, spend, keys and pauses that the store has")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer source.Close()
		file, err := backup.Open(source)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		store, err := findStore(cmd, *address, false)
		if err != nil {
			return err
		}
		defer store.Close()
		if err := store.Restore(cmd.Context(), file, *replace); err != nil {
			return fmt.Errorf("restore to %s: %w", store, err)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored %s, with spend, keys and pauses, to %s, as of %s.\n",
			human.Count(file.Jobs, "job"), store, file.Taken.UTC().Format(time.RFC3339))
		return err
	}
	return cmd
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" || args[0] == "-" {
		return fmt.Errorf("name one file, as in: sluice %s sluice.backup", cmd.Name())
	}
	return nil
}

// A storeAccess is a way to the store. It prints as the place where that is.
type storeAccess interface {
	fmt.Stringer
	Backup(ctx context.Context, out io.Writer) error
	Restore(ctx context.Context, file *backup.File, replace bool) error
	Close()
}

// findStore chooses as whichStore says.
func findStore(cmd *cobra.Command, address string, mustExist bool) (storeAccess, error) {
	client, clientErr := newAdminClient(address)
	if address != "" {
		return viaAdmin{client}, clientErr
	}
	s, err := settings.LoadForStore()
	if err != nil {
		return nil, err
	}
	running := clientErr == nil && s.NATSURL == "" && client.Listening(cmd.Context())
	if running && os.Getenv("SLUICE_DATA_DIR") == "" {
		return viaAdmin{client}, nil
	}
	if _, err := os.Stat(s.DataDir); err != nil && mustExist && s.NATSURL == "" && s.NATSConfig == "" {
		return nil, fmt.Errorf("there is no store in %s: give the admin address of a running Sluice with --admin, "+
			"or set SLUICE_DATA_DIR or SLUICE_NATS_URL as for `sluice serve`", s.DataDir)
	}
	store, err := openDirectly(s, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	switch {
	case !errors.Is(err, broker.ErrDirInUse):
		return store, err
	case running:
		return viaAdmin{client}, nil
	}
	return nil, fmt.Errorf("a running Sluice has %s: give its admin address with --admin, or stop it", s.DataDir)
}

// viaAdmin has a running process do the work.
type viaAdmin struct{ *admin.Client }

func (v viaAdmin) Restore(ctx context.Context, file *backup.File, replace bool) error {
	return v.Client.Restore(ctx, file.Reader(), replace)
}

func (viaAdmin) Close() {}

// direct is a connection to an outside server, or to one that this command runs on the data folder.
type direct struct {
	conn   *broker.Conn
	server *broker.Server // nil for an outside one
	dir    string
}

func openDirectly(s settings.Settings, log *slog.Logger) (_ *direct, err error) {
	d, target := &direct{}, s.ConnConfig()
	if s.NATSURL == "" {
		d.server, err = broker.StartServer(s.ServerConfig(), log)
		if err != nil {
			return nil, err
		}
		d.dir, target.Embedded = s.DataDir, d.server
	}
	d.conn, err = broker.Connect(target, log)
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *direct) String() string { return cmp.Or(d.dir, "NATS at "+d.conn.NATS.ConnectedAddr()) }

func (d *direct) Backup(ctx context.Context, out io.Writer) error {
	return backup.Write(ctx, d.conn, out)
}

func (d *direct) Restore(ctx context.Context, file *backup.File, replace bool) error {
	return file.Restore(ctx, d.conn, replace)
}

func (d *direct) Close() {
	if d.conn != nil {
		d.conn.Close()
	}
	if d.server != nil {
		d.server.Stop()
	}
}
