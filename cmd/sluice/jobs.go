package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/submit"
)

func jobsCommand() *cobra.Command {
	var (
		caller  apiCaller
		gateway *submit.Gateway
		wait    time.Duration
		listing submit.Listing
	)
	connect := func(*cobra.Command, []string) (err error) {
		gateway, err = caller.gateway()
		return err
	}
	get := &cobra.Command{
		Use: "get ID", Short: "Show a job and its result", Args: cobra.ExactArgs(1), PreRunE: connect,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := gateway.Await(cmd.Context(), args[0], wait)
			if err != nil {
				return err
			}
			return showAs(&caller, cmd, job, submit.ShowJob)
		},
	}
	get.Flags().DurationVar(&wait, "wait", 0, "wait this long for the job to end")

	cancel := &cobra.Command{
		Use: "cancel ID", Short: "Cancel a queued or running job", Args: cobra.ExactArgs(1), PreRunE: connect,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := gateway.Cancel(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return showAs(&caller, cmd, job, submit.ShowJob)
		},
	}

	remove := &cobra.Command{
		Use: "delete ID...", Short: "Delete the results of finished jobs, to free their room", Args: cobra.MinimumNArgs(1), PreRunE: connect,
		RunE: func(cmd *cobra.Command, ids []string) error {
			for _, id := range ids {
				if err := gateway.DeleteResult(cmd.Context(), id); err != nil {
					return fmt.Errorf("%s: %w", id, err)
				}
			}
			return nil
		},
	}

	list := &cobra.Command{
		Use: "list", Short: "List async jobs in the order in which they finished, or those still queued", Args: cobra.NoArgs, PreRunE: connect,
		RunE: func(cmd *cobra.Command, _ []string) error {
			page, err := gateway.List(cmd.Context(), listing)
			if err != nil {
				return err
			}
			return showAs(&caller, cmd, page, submit.ShowPage)
		},
	}
	list.Flags().StringVar(&listing.After, "after", "", "start after this `cursor`, which the page before gave")
	list.Flags().IntVar(&listing.Limit, "limit", 0, "jobs on the page (default the gateway's)")
	list.Flags().BoolVar(&listing.AllUsers, "all-users", false, "list the jobs of all the key's users")
	list.Flags().BoolVar(&listing.Queued, "queued", false, "list the jobs that are still queued or running")
	list.Flags().DurationVar(&listing.Wait, "wait", 0, "wait this long for a job to finish, if none has")

	cmd := &cobra.Command{
		Use: "jobs", Short: "Get, cancel, delete or list your async jobs at SLUICE_URL, with SLUICE_KEY", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	caller.addFlags(cmd)
	cmd.AddCommand(get, cancel, remove, list)
	return cmd
}
