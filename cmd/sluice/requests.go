package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func requestsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "requests [ID]",
		Short: "Find requests, or show what became of one",
		Long: "Lists the requests that have ended, newest first. With an ID, shows that request as a timeline, even if it is still queued or running.\n" +
			"The ID is a job's, or what the caller got in x-request-id.",
		Example: "  sluice requests --user alice --since 30m\n  sluice requests --key shop --status failed\n  sluice requests req_011CSHoEeqs5C35K2UUqR7Fy",
		Args:    cobra.MaximumNArgs(1),
	}
	var query admin.RequestQuery
	cmd.Flags().StringVar(&query.Key, "key", "", "only those of the key of this `name`")
	cmd.Flags().StringVar(&query.User, "user", "", "only those of the user with this `id`")
	cmd.Flags().StringVar(&query.Model, "model", "", "only those that asked for, or were answered by, the model of this `name`")
	cmd.Flags().StringVar(&query.Status, "status", "", "only those with this `ending`: succeeded, failed, cancelled, expired, refused, an HTTP status or an error code")
	cmd.Flags().StringVar(&query.Since, "since", "", "only those that ended since this `time`: 10m, 2026-03-10 or 2026-03-10T14:05")
	cmd.Flags().StringVar(&query.Until, "until", "", "only those that ended by this `time`")
	cmd.Flags().IntVar(&query.Limit, "limit", 0, "list at most this `many`, up to 1000 (default 50)")
	cmd.Flags().StringVar(&query.After, "after", "", "go on from this `position`, which the page before gave")
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (found foundRequests, err error) {
		switch {
		case len(args) == 0:
			found.list, err = client.Requests(cmd.Context(), query)
		case query != (admin.RequestQuery{}) || args[0] == "":
			err = errors.New("give either an id or filters")
		default:
			found.one, err = client.Request(cmd.Context(), args[0])
		}
		return found, err
	}, func(w io.Writer, found foundRequests) error {
		if found.one.ID != "" {
			return terminal.Timeline(w, found.one)
		}
		return terminal.Requests(w, found.list)
	})
}

// foundRequests is one request or a list.
type foundRequests struct {
	one  admin.Request
	list admin.RequestList
}

func (f foundRequests) MarshalJSON() ([]byte, error) {
	if f.one.ID != "" {
		return json.Marshal(f.one)
	}
	return json.Marshal(f.list)
}
