package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/internal/bench"
)

const (
	benchRate     = 10
	benchDuration = 10 * time.Second
)

func benchCommand() *cobra.Command {
	var (
		plan   bench.Plan
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "bench [URL]",
		Short: "Send load to an OpenAI-compatible API, and measure it",
		Long: "Send chat calls to URL, or else to SLUICE_URL with SLUICE_KEY. A real provider bills each one.\n\n" +
			"Calls leave on schedule however slow the answers are, and are timed from when they were due.",
		Example: "  sluice bench --rate 50 --ramp-to 1800 --duration 3m --users 5000 --async\n" +
			"  sluice bench http://127.0.0.1:9090/v1 --connections 64 --json",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed
			if len(args) > 0 {
				plan.URL = args[0] // SLUICE_KEY is for SLUICE_URL alone
			} else {
				plan.URL, plan.Key = cmp.Or(os.Getenv("SLUICE_URL"), defaultURL), cmp.Or(plan.Key, os.Getenv("SLUICE_KEY"))
			}
			if given("connections") && !given("rate") {
				plan.Rate = 0
			}
			if given("calls") && !given("duration") {
				plan.Duration = 0
			}
			return runBench(cmd, plan, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Float64Var(&plan.Rate, "rate", benchRate, "calls a second")
	flags.Float64Var(&plan.RampTo, "ramp-to", 0, "move in a straight line from --rate to this `rate` over --duration")
	flags.IntVar(&plan.Connections, "connections", 0, "in place of --rate: callers that each send a call as soon as their last has ended")
	flags.DurationVar(&plan.Duration, "duration", benchDuration, "how long to send")
	flags.IntVar(&plan.Calls, "calls", 0, "how many calls to send; with --duration, whichever ends first")
	flags.StringVar(&plan.Key, "key", "", "API key, sent as a bearer token")
	flags.StringVar(&plan.Model, "model", bench.DefaultModel, "the model to ask for")
	flags.IntVar(&plan.Users, "users", 0, "ids that take turns in X-User-Id")
	flags.StringVar(&plan.UserPrefix, "user-prefix", "user", "the start of those ids")
	flags.IntVar(&plan.PromptBytes, "prompt-bytes", 1024, "size of each prompt")
	flags.IntVar(&plan.MaxTokens, "max-tokens", 0, "cap on each answer's length")
	flags.BoolVar(&plan.Stream, "stream", false, "stream the answers, and time the first token")
	flags.BoolVar(&plan.Async, "async", false, "submit async jobs, and time the 202")
	flags.DurationVar(&plan.Timeout, "timeout", bench.DefaultTimeout, "hang up on a call this long after it was due")
	flags.IntVar(&plan.MaxOpen, "max-open", bench.DefaultMaxOpen, "unanswered calls beyond which more are counted as not_sent")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func runBench(cmd *cobra.Command, plan bench.Plan, asJSON bool) error {
	run, err := bench.Start(cmd.Context(), plan)
	if err != nil {
		return err
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		run.Draw(os.Stderr)
	}
	report := run.Wait()
	if asJSON {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	} else {
		err = report.Show(cmd.OutOrStdout())
	}
	switch {
	case err != nil:
		return err
	case cmd.Context().Err() != nil:
		return errors.New("interrupted: the report covers the calls so far")
	case report.Count(0) == report.Calls:
		return errors.New("no call got an HTTP answer: check the URL, and that the API is running")
	default:
		return nil
	}
}
