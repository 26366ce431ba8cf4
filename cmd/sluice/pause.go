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
		Example: "  sluice pause model gpt-4.1\n  sluice pause user spam-bot --key shop --cancel",
	}
	target := takesTarget(cmd)
	cancel := cmd.Flags().Bool("cancel", false, "also cancel the jobs that it has queued")
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.Paused, error) {
		return client.Pause(cmd.Context(), admin.Pause{Selector: *target, Cancel: *cancel})
	}, terminal.Paused)
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume (model | key | user) NAME",
		Short:   "End a pause",
		Example: "  sluice resume user spam-bot --key shop",
	}
	target := takesTarget(cmd)
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (work.Selector, error) {
		return client.Resume(cmd.Context(), *target)
	}, terminal.Resumed)
}

// takesTarget returns the target that the command's arguments will name.
func takesTarget(cmd *cobra.Command) *work.Selector {
	var target work.Selector
	cmd.Flags().StringVar(&target.Key, "key", "", "`name` of the key that the user calls with")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		fields := map[string]*string{"model": &target.Model, "key": &target.Key, "user": &target.User}
		if len(args) != 2 || fields[args[0]] == nil || args[1] == "" {
			return errors.New("say what to " + cmd.Name() + ": model NAME, key NAME, or user NAME --key KEY")
		}
		if target.Key != "" && args[0] != "user" {
			return errors.New("--key goes only with user NAME")
		}
		*fields[args[0]] = args[1]
		return nil
	}
	return &target
}
