package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
	"github.com/sluice/sluice/internal/secretfile"
	"github.com/sluice/sluice/pkg/policy"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Create, list, update, rotate and revoke callers' keys",
		Args:  cobra.NoArgs, // so that a mistyped verb fails, rather than print help and succeed
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(createKeyCommand(), listKeysCommand(), updateKeyCommand(), rotateKeyCommand(), revokeKeyCommand())
	return cmd
}

func createKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a key, and print it this once",
		Example: "  sluice keys create shop --tier free --names-users --daily-budget 20",
		Args:    oneName,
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
	flags.Var((*dollars)(&key.DailyBudget), "daily-budget", "US `dollars` a day")
	flags.Var((*dollars)(&key.MonthlyBudget), "monthly-budget", "US `dollars` a calendar month")
	flags.StringSliceVar(&key.Models, "models", nil, "`names` that it may ask for (default all)")
	flags.StringVar(&key.Expires, "expires", "", "`when` it stops working: the end of a date, an RFC 3339 time, a time from now such as 30d, or never")
	flags.Func("webhook-url", "`address` that hears when its batches and async jobs end", func(address string) error {
		key.Webhook = cmp.Or(key.Webhook, &policy.Webhook{})
		key.Webhook.URL = address
		return nil
	})
	flags.String(webhookSecretFlag, "", "`file` with the secret that the webhook's events are signed with")
	// The file is read here and not by the flag, whose error would repeat a secret that was given in place of the path.
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if file := flags.Lookup(webhookSecretFlag); file.Changed {
			key.Webhook = cmp.Or(key.Webhook, &policy.Webhook{})
			key.Webhook.Secret, err = secretfile.Read(file.Value.String())
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", webhookSecretFlag, err)
		}
		return nil
	}
	return &key
}

// webhookSecretFlag names a file, since a secret on the command line would show in the list of processes.
const webhookSecretFlag = "webhook-secret-file"

// dollars is a flag that takes an amount as the policy file does.
type dollars float64

func (d *dollars) String() string { return strconv.FormatFloat(float64(*d), 'f', -1, 64) }
func (d *dollars) Type() string   { return "dollars" }

func (d *dollars) Set(text string) error {
	amount, err := policy.ParseMoney(text)
	if err != nil {
		return fmt.Errorf("it %w", err)
	}
	*d = dollars(amount.USD())
	return nil
}

func updateKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change some settings of a created key; the others stay",
		Example: "  sluice keys update shop --monthly-budget 400 --clear expires",
		Args:    oneName,
	}
	key := addKeyFlags(cmd)
	var settings []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { settings = append(settings, flag) })
	cleared := cmd.Flags().StringSlice("clear", nil, "`settings` to put back to their defaults, such as team,daily-budget")
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.ListedKey, error) {
		update, err := keyUpdate(*key, settings, *cleared)
		if err != nil {
			return admin.ListedKey{}, err
		}
		return client.UpdateKey(cmd.Context(), args[0], update)
	}, func(w io.Writer, updated admin.ListedKey) error {
		return terminal.Keys(w, admin.KeyList{Keys: []admin.ListedKey{updated}})
	})
}

// keyUpdate names the settings whose flags were given, with their values in key, and those to clear.
func keyUpdate(key admin.Key, settings []*pflag.Flag, cleared []string) (admin.KeyUpdate, error) {
	var values admin.KeyUpdate
	data, err := json.Marshal(key)
	if err != nil || json.Unmarshal(data, &values) != nil {
		return nil, errors.New("--rate is not a number of calls a second") // no other flag can hold what JSON cannot
	}
	jsonName := strings.NewReplacer("-", "_").Replace
	update := admin.KeyUpdate{}
	for _, name := range cleared {
		update[jsonName(name)] = nil
	}
	for _, flag := range settings {
		name := jsonName(flag.Name)
		if strings.HasPrefix(name, "webhook_") { // two flags make up this setting
			name = "webhook"
		}
		isCleared := slices.ContainsFunc(cleared, func(other string) bool { return jsonName(other) == name })
		switch {
		case !flag.Changed:
		case isCleared:
			return nil, fmt.Errorf("--%s is both given and cleared: choose one", flag.Name)
		case flag.Value.Type() == "dollars": // JSON leaves a zero out, which would clear the budget
			update[name] = json.RawMessage(flag.Value.String())
		default:
			update[name] = values[name]
		}
	}
	return update, nil
}

func rotateKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rotate NAME",
		Short:   "Give a created key a new secret, and print it this once",
		Example: "  SHOP_KEY=$(sluice keys rotate shop --overlap 24h)",
		Args:    oneName,
	}
	var rotation admin.Rotation
	cmd.Flags().StringVar(&rotation.Overlap, "overlap", "", "`duration` for which the old secret goes on working, such as 24h (default none)")
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.RotatedKey, error) {
		return client.RotateKey(cmd.Context(), args[0], rotation)
	}, func(w io.Writer, rotated admin.RotatedKey) error {
		return terminal.RotatedKey(w, cmd.ErrOrStderr(), rotated)
	})
}

func listKeysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the policy's keys and the created ones", Args: cobra.NoArgs}
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.KeyList, error) {
		return client.Keys(cmd.Context())
	}, terminal.Keys)
}

func revokeKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a created key, and cancel its queued jobs", Args: oneName}
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.RevokedKey, error) {
		return client.RevokeKey(cmd.Context(), args[0])
	}, terminal.RevokedKey)
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("give one name, as in: " + cmd.CommandPath() + " shop")
	}
	return nil
}
