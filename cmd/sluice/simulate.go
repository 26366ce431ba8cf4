package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/pkg/simulator"
)

func simulateCommand() *cobra.Command {
	var (
		config          simulator.Config
		listen, logPath string
		retryAfter      string
		faults          []string
	)
	var tariff string
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Run a simulated provider, with its own limits, latency and faults",
		Long: "Run a simulated provider of OpenAI's and Anthropic's APIs. No model is behind it.\n\n" +
			fmt.Sprintf("Faults: %v", simulator.Kinds()),
		Example: "  sluice simulate --rpm 600 --latency 200ms --fault unavailable,model=chat,probability=0.1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var err error
			config.RetryAfter, err = parseRetryAfter(retryAfter)
			if err != nil {
				return err
			}
			if err := checkSimulation(config); err != nil {
				return err
			}
			if tariff != "" {
				config.Tariff, err = simulator.ParseTariff(tariff)
				if err != nil {
					return fmt.Errorf("--tariff: %w", err)
				}
			}
			for _, text := range faults {
				fault, err := simulator.ParseFault(text)
				if err != nil {
					return fmt.Errorf("--fault: %w", err)
				}
				config.Faults = append(config.Faults, fault)
			}
			if logPath == "" {
				return serveSimulation(cmd, listen, config)
			}
			file, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			if err != nil {
				return fmt.Errorf("--log: %w", err)
			}
			log := simulator.NewLog(file)
			config.OnCall, config.OnEnd = log.OnCall, log.OnEnd
			return errors.Join(serveSimulation(cmd, listen, config), log.Err(), file.Close())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&listen, "listen", "127.0.0.1:9090", "`address` to listen on; port 0 picks a free one")
	flags.StringVar(&config.Key, "key", "", "API key that calls must carry")
	flags.StringVar(&config.Account, "account", "", "`name` of an account that stores responses, and refuses other accounts' ids and encrypted reasoning")
	flags.StringVar((*string)(&config.Strict), "strict", "", fmt.Sprintf("refuse the requests that this `vendor` refuses, and reason as it does: one of %v", simulator.Vendors()))
	flags.IntVar(&config.Context, "context", 0, "the most input `tokens` that it takes (default any number)")
	flags.StringSliceVar(&config.Models, "models", []string{"simulated"}, "`names` that /v1/models lists; any name is answered")
	flags.IntVar(&config.RPM, "rpm", 0, "requests a minute, above which it answers 429")
	flags.IntVar(&config.Burst, "burst", 0, "requests that may arrive together (default a quarter second of --rpm, plus one)")
	flags.IntVar(&config.TPM, "tpm", 0, "tokens a minute, input and output")
	flags.IntVar(&config.TokenBurst, "token-burst", 0, "tokens that may arrive together (default a minute of --tpm)")
	flags.StringVar((*string)(&config.Window), "window", string(simulator.TokenBucket), "`kind` of window that counts --rpm and --tpm: bucket, fixed or sliding")
	flags.DurationVar(&config.WindowLength, "window-length", 0, "time that a window covers; it allows that time's share of the limits (default 1m)")
	flags.StringVar(&retryAfter, "retry-after", "exact", "`wait` that a call over a limit is told: exact, none, or a duration such as 60s")
	flags.IntVar(&config.Concurrency, "concurrency", 0, "calls that may run at once")
	flags.IntVar(&config.CacheTokens, "cache-tokens", 0, "size of its cache of prompt prefixes (default no cache)")
	flags.DurationVar(&config.CacheLifetime, "cache-lifetime", 0, "time for which an unused prefix stays in the cache (default 5m)")
	flags.DurationVar(&config.Latency, "latency", 0, "time before the first token")
	flags.DurationVar(&config.InputInterval, "input-interval", 0, "further time before the first token, for each input token that is not cached")
	flags.DurationVar(&config.TokenInterval, "token-interval", 0, "time between tokens")
	flags.IntVar(&config.Tokens, "tokens", 12, "length of the answer")
	flags.IntVar(&config.TokenBytes, "token-bytes", 0, "pad each token to this size, for huge answers and events")
	flags.StringVar(&config.Text, "text", "", "the answer, in place of numbered words")
	flags.IntVar(&config.InputTokens, "input-tokens", 0, "input tokens to report (default one for each 4 bytes of prompt)")
	flags.StringVar(&config.Tool, "tool", "", "call the tool of this `name` when it is offered; * for the first one")
	flags.StringVar(&tariff, "tariff", "", "`prices` of a million tokens by which it keeps a bill, as in input=3,output=15,cache-write=3.75,priority=2")
	flags.StringArrayVar(&faults, "fault", nil, "`KIND`[,model=NAME][,contains=TEXT][,min-input=TOKENS][,for=10s][,times=N][,probability=P][,delay=2s][,after=TOKENS][,code=CODE]; may be repeated")
	flags.Uint64Var(&config.Seed, "seed", 0, "seed for faults that have a probability")
	flags.StringVar(&logPath, "log", "", "append a JSON line to this `file` as each call arrives and ends")
	return cmd
}

func parseRetryAfter(text string) (time.Duration, error) {
	switch text {
	case "exact":
		return 0, nil
	case "none":
		return simulator.NoRetryAfter, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait <= 0 {
		return 0, fmt.Errorf("--retry-after: %q is not exact, none, or a duration such as 60s", text)
	}
	return wait, nil
}

func checkSimulation(c simulator.Config) error {
	const maxTokens, maxAnswer = 10_000_000, 1 << 30
	tokens := max(c.Tokens, len(c.Text), 1)
	switch {
	case min(c.RPM, c.Burst, c.TPM, c.TokenBurst, c.Concurrency, c.TokenBytes, c.InputTokens, c.CacheTokens, c.Context) < 0 ||
		min(c.Latency, c.InputInterval, c.TokenInterval, c.WindowLength, c.CacheLifetime) < 0:
		return errors.New("limits, sizes and times cannot be negative: leave the flag out for none")
	case !slices.Contains(simulator.Windows(), c.Window):
		return fmt.Errorf("--window: unknown kind %q: use one of %v", c.Window, simulator.Windows())
	case c.Strict != "" && !slices.Contains(simulator.Vendors(), c.Strict):
		return fmt.Errorf("--strict: unknown vendor %q: use one of %v", c.Strict, simulator.Vendors())
	case c.Window != simulator.TokenBucket && max(c.Burst, c.TokenBurst) > 0:
		return errors.New("--burst and --token-burst are for --window bucket: size another window with --window-length")
	case c.Tokens < 1 || c.Tokens > maxTokens:
		return errors.New("--tokens must be from 1 to 10000000")
	case c.TokenBytes > maxAnswer/tokens:
		return errors.New("the answer would be over 1 GiB: lower --tokens or --token-bytes")
	default:
		return nil
	}
}

func serveSimulation(cmd *cobra.Command, address string, config simulator.Config) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Simulated provider (no real model) listening on http://%s/v1\n", listener.Addr())
	server := &http.Server{Handler: simulator.New(config), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(cmd.Context(), func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
