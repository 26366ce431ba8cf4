package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
	"github.com/sluice/sluice/internal/work"
)

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause (model | provider | key | user) NAME",
		Short:   "Hold back the jobs of a model, a key or a user, or take a provider out of use",
		Example: "  sluice pause model gpt-6.1-sol\n  sluice pause provider gpu1 --model llama\n  sluice pause user spam-bot --key shop --block",
	}
	selector := addSelectorArgs(cmd)
	cancel := cmd.Flags().Bool("cancel", false, "also cancel the jobs that it has queued")
	block := cmd.Flags().Bool("block", false, "also cancel them, and refuse its new calls")
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.Paused, error) {
		return client.Pause(cmd.Context(), admin.Pause{Selector: *selector, Cancel: *cancel, Block: *block})
	}, terminal.Paused)
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume (model | provider | key | user) NAME",
		Short:   "End a pause or a block",
		Example: "  sluice resume user spam-bot --key shop",
	}
	selector := addSelectorArgs(cmd)
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (work.Selector, error) {
		return client.Resume(cmd.Context(), *selector)
	}, terminal.Resumed)
}

// addSelectorArgs makes a command take a model, a provider, a key or a user, and returns the selector that its arguments fill in.
func addSelectorArgs(cmd *cobra.Command) *work.Selector {
	var selector work.Selector
	cmd.Flags().StringVar(&selector.Key, "key", "", "`name` of the key that the user calls with")
	cmd.Flags().StringVar(&selector.Provider, "provider", "", "`name` of a provider, such as one member of the model's pool")
	cmd.Flags().StringVar(&selector.Model, "model", "", "`name` of the one model that the provider is paused for (default all)")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 && selector.Provider+selector.Model != "" {
			return nil
		}
		fields := map[string]*string{"model": &selector.Model, "provider": &selector.Provider, "key": &selector.Key, "user": &selector.User}
		if len(args) != 2 || fields[args[0]] == nil || args[1] == "" {
			return errors.New("say what to " + cmd.Name() + ": model NAME, key NAME, or user NAME --key KEY; or provider NAME, with or without --model MODEL")
		}
		if selector.Key != "" && args[0] != "user" {
			return errors.New("--key goes only with user NAME")
		}
		if *fields[args[0]] != "" {
			return errors.New("name the " + args[0] + " once: leave out --" + args[0])
		}
		*fields[args[0]] = args[1]
		return nil
	}
	return &selector
}
