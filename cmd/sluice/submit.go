package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/submit"
	"github.com/sluice/sluice/internal/api"
)

func submitCommand() *cobra.Command {
	var (
		caller  apiCaller
		options submit.Options
	)
	cmd := &cobra.Command{
		Use:   "submit FILE.jsonl",
		Short: "Run a file of requests as async jobs, and write their results",
		Long: "Run a file of requests through the API at SLUICE_URL, with SLUICE_KEY.\n\n" +
			"Each line is a request's body, or a line of an OpenAI batch file. The whole file is checked first.\n" +
			"After an interruption, run the same command again: nothing is paid for twice, as long as\n" +
			"the gateway still keeps the results (keep_results).",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			gateway, err := caller.gateway()
			if err != nil {
				return err
			}
			options.Input, options.Progress = args[0], cmd.ErrOrStderr()
			summary, err := submit.Run(cmd.Context(), gateway, options)
			if err != nil {
				return err
			}
			if err := showAs(&caller, cmd, summary, submit.ShowSummary); err != nil {
				return err
			}
			if summary.Failed > 0 {
				return fmt.Errorf("%d of %d requests failed: add --retry-failed to send them again", summary.Failed, summary.Requests)
			}
			return nil
		},
	}
	caller.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&options.Output, "out", "o", "", "`file` for the results (default FILE.results.jsonl)")
	flags.StringVar(&options.Endpoint, "endpoint", string(api.Chat), "`API` for lines that name none: "+apiNames())
	flags.IntVar(&options.Parallel, "parallel", submit.DefaultParallel, "jobs to keep in the gateway at once")
	flags.BoolVar(&options.RetryFailed, "retry-failed", false, "send again the requests that failed in earlier runs")
	flags.StringVar(&options.Run, "run", "", "a `name` for this run; a new name gets, and pays for, new answers to every line")
	flags.BoolVar(&options.Background, "background", false, "take only capacity that nobody else wants")
	flags.Func("deadline", "`when` a background run should be finished: 06:00, 8h or an RFC 3339 time; implies --background", func(text string) (err error) {
		options.Deadline, err = submit.ParseDeadline(text, time.Now())
		return err
	})
	return cmd
}

// apiNames lists the APIs in words: a, b or c.
func apiNames() string {
	var names []string
	for _, spec := range api.Main() {
		names = append(names, spec.API)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
