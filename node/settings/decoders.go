package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"

	"github.com/sluice/sluice/pkg/policy"
)

// decoders holds what a field of Settings can name in its decoder tag. A parser's error completes a sentence
// that starts with the value, so a setting that may hold a secret names none, and is checked in conflicts.go.
var decoders = map[string]func(into reflect.Value) envconfig.Decoder{
	"":             decodeWith(func(value string) (string, error) { return value, nil }),
	"roles":        decodeWith(parseRoles),
	"address":      decodeWith(parseAddress),
	"addressOrOff": decodeWith(parseAddressOrOff),
	"syncInterval": decodeWith(parseSync),
	"replicas":     decodeWith(between(1, 5)),
	"drainTimeout": decodeWith(parseDrain),
	"workerSlots":  decodeWith(between(1, 8192)),
	"logLevel":     decodeWith(parseLevel),
	"logFormat":    decodeWith(parseFormat),
	"rpm":          decodeWith(parseRPM),
	"tpm":          decodeWith(between[int64](0, 1e12)),
	"concurrency":  decodeWith(between(0, 1_000_000_000)),
	"flag":         decodeWith(parseFlag),
}

func decoderFor(field reflect.StructField, into reflect.Value) envconfig.Decoder {
	return decoders[field.Tag.Get("decoder")](into)
}

func decodeWith[T any](parse func(string) (T, error)) func(reflect.Value) envconfig.Decoder {
	return func(into reflect.Value) envconfig.Decoder { return fieldDecoder[T]{parse, into} }
}

// A fieldDecoder fills one field of Settings, which so keeps a plain type such as int or time.Duration.
type fieldDecoder[T any] struct {
	parse func(string) (T, error)
	into  reflect.Value
}

// Decode ignores the space around a value, such as the CR of an env file saved on Windows.
// After a mistake the field keeps its default, so that the checks that follow can still run.
func (d fieldDecoder[T]) Decode(value string) error {
	parsed, err := d.parse(strings.TrimSpace(value))
	if err == nil {
		d.into.Set(reflect.ValueOf(parsed))
	}
	return err
}

func parseRoles(value string) ([]string, error) {
	all := []string{Ingress, Dispatcher, Worker}
	named := strings.Fields(strings.ReplaceAll(strings.ToLower(value), ",", " "))
	if len(named) == 0 || slices.ContainsFunc(named, func(role string) bool { return !slices.Contains(all, role) }) {
		return nil, errors.New("is not a list of roles: give any of ingress, dispatcher and worker, with commas between")
	}
	return slices.DeleteFunc(all, func(role string) bool { return !slices.Contains(named, role) }), nil
}

func parseAddress(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("is not a host and port: write, say, 127.0.0.1:8080, or :8080 for every interface")
	}
	return value, nil
}

func parseAddressOrOff(value string) (string, error) {
	if strings.EqualFold(value, Off) {
		return Off, nil
	}
	return parseAddress(value)
}

func parseSync(value string) (time.Duration, error) {
	if strings.EqualFold(value, "always") {
		return 0, nil
	}
	every, err := policy.ParseDuration(value)
	if err != nil || every < time.Millisecond || every > time.Hour {
		return 0, errors.New("is not an interval: write 1ms to 1h, or always")
	}
	return every, nil
}

func parseDrain(value string) (time.Duration, error) {
	drain, err := policy.ParseDuration(value)
	if err == nil && drain > 24*time.Hour {
		err = errors.New("is too long: write at most 24h")
	}
	return drain, err
}

// between parses a whole number in base ten. envconfig's own parser would take 010 for eight.
func between[T int | int64](low, high T) func(string) (T, error) {
	return func(value string) (T, error) {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("is not a whole number from %d to %d: write one, without separators", low, high)
		}
		return T(n), nil
	}
}

func parseRPM(value string) (float64, error) {
	if rpm, err := strconv.ParseFloat(value, 64); err == nil && (rpm == 0 || rpm >= 1e-5 && rpm <= 1e9) {
		return rpm, nil
	}
	return 0, errors.New("is not a number of calls a minute: write, say, 600, or 0 for no limit")
}

func parseFlag(value string) (bool, error) {
	flag, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("is neither true nor false: write one of the two")
	}
	return flag, nil
}

func parseLevel(value string) (slog.Level, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(value)); err != nil {
		return 0, errors.New("is not a level: write debug, info, warn or error")
	}
	return level, nil
}

func parseFormat(value string) (string, error) {
	value = strings.ToLower(value)
	if value != "text" && value != "json" {
		return "", errors.New("is not a format: write text or json")
	}
	return value, nil
}
