package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Create, list and revoke callers' keys",
		Args:  cobra.NoArgs, // so that a mistyped verb fails, rather than print help and succeed
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(createKeyCommand(), listKeysCommand(), revokeKeyCommand())
	return cmd
}

func createKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a key, and print it this once",
		Example: "  sluice keys create shop --tier free --names-users --daily-budget 20",
		Args:    oneKeyName,
	}
	key := addKeyFlags(cmd)
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.CreatedKey, error) {
		key.Name = args[0]
		return client.CreateKey(cmd.Context(), *key)
	}, func(w io.Writer, created admin.CreatedKey) error {
		return terminal.CreatedKey(w, cmd.ErrOrStderr(), created)
	})
}

// addKeyFlags gives a command one flag for each setting of a key, and returns the key that they fill in.
func addKeyFlags(cmd *cobra.Command) *admin.Key {
	var key admin.Key
	flags := cmd.Flags()
	flags.StringVar(&key.Tier, "tier", "", "`tier` of its users (default standard)")
	flags.StringVar(&key.Team, "team", "", "`team` whose budgets it shares")
	flags.BoolVar(&key.NamesUsers, "names-users", false, "believe its X-User-Id and X-User-Tier headers")
	flags.IntVar(&key.Burst, "burst", 0, "calls at once, for the whole key; needs --rate")
	flags.Float64Var(&key.Rate, "rate", 0, "calls a second, for the whole key")
	flags.IntVar(&key.MaxQueued, "max-queued", 0, "most jobs that it may have queued")
	flags.Float64Var(&key.DailyBudget, "daily-budget", 0, "US `dollars` a day")
	flags.Float64Var(&key.MonthlyBudget, "monthly-budget", 0, "US `dollars` a calendar month")
	flags.StringSliceVar(&key.Models, "models", nil, "`names` that it may ask for (default all)")
	return &key
}

func listKeysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the policy's keys and the created ones", Args: cobra.NoArgs}
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.KeyList, error) {
		return client.Keys(cmd.Context())
	}, terminal.Keys)
}

func revokeKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a created key", Args: oneKeyName}
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.RevokedKey, error) {
		return client.RevokeKey(cmd.Context(), args[0])
	}, terminal.RevokedKey)
}

func oneKeyName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("give one name, as in: " + cmd.CommandPath() + " shop")
	}
	return nil
}
