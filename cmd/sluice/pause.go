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
		Use:     "pause (model | key | user) NAME",
		Short:   "Hold back the jobs of a model, a key or a user",
		Example: "  sluice pause model gpt-6.1-sol\n  sluice pause user spam-bot --key shop --cancel",
	}
	selector := addSelectorArgs(cmd)
	cancel := cmd.Flags().Bool("cancel", false, "also cancel the jobs that it has queued")
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.Paused, error) {
		return client.Pause(cmd.Context(), admin.Pause{Selector: *selector, Cancel: *cancel})
	}, terminal.Paused)
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume (model | key | user) NAME",
		Short:   "End a pause",
		Example: "  sluice resume user spam-bot --key shop",
	}
	selector := addSelectorArgs(cmd)
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (work.Selector, error) {
		return client.Resume(cmd.Context(), *selector)
	}, terminal.Resumed)
}

// addSelectorArgs makes a command take a model, a key or a user, and returns the selector that its arguments fill in.
func addSelectorArgs(cmd *cobra.Command) *work.Selector {
	var selector work.Selector
	cmd.Flags().StringVar(&selector.Key, "key", "", "`name` of the key that the user calls with")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		fields := map[string]*string{"model": &selector.Model, "key": &selector.Key, "user": &selector.User}
		if len(args) != 2 || fields[args[0]] == nil || args[1] == "" {
			return errors.New("say what to " + cmd.Name() + ": model NAME, key NAME, or user NAME --key KEY")
		}
		if selector.Key != "" && args[0] != "user" {
			return errors.New("--key goes only with user NAME")
		}
		*fields[args[0]] = args[1]
		return nil
	}
	return &selector
}
