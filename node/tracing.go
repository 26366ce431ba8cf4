package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/internal/version"
)

// startTracing makes a tracer if the OTEL_ variables ask for one. They may be meant for other programs too, so a bad one only gets a warning.
func (n *Node) startTracing(ctx context.Context) {
	exporter, err := newSpanExporter(ctx)
	if err != nil {
		n.cfg.Log.Warn("tracing is off", "error", err)
	}
	if err != nil || exporter == nil {
		return
	}
	process, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", "sluice"), attribute.String("service.version", version.String()),
		attribute.String("service.instance.id", n.id), attribute.String("host.name", n.host),
	), resource.WithFromEnv())
	if err != nil {
		n.cfg.Log.Warn("a part of OTEL_RESOURCE_ATTRIBUTES is ignored", "error", err)
	}
	n.tracer = tracing.New(&loggingExporter{SpanExporter: exporter, log: n.cfg.Log, failures: rate.Sometimes{Interval: time.Minute}}, process)
	n.closers = append(n.closers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := n.tracer.Close(ctx); err != nil {
			n.cfg.Log.Warn("the last spans were not exported", "error", err)
		}
	})
}

// newSpanExporter returns nil if none is wanted. It reads the variables that OpenTelemetry's SDK leaves to the program.
func newSpanExporter(ctx context.Context) (sdk.SpanExporter, error) {
	otlp := func(name string) string {
		return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	kind, endpoint, protocol := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")), otlp("ENDPOINT"), strings.ToLower(otlp("PROTOCOL"))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && endpoint == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", kind)
	case !isHTTPURL(endpoint):
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case protocol == "", protocol == "http/protobuf", protocol == "http/json":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, http/json or grpc, not %q", protocol)
	}
}

func isHTTPURL(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

// loggingExporter puts failures in the process's own log, where the SDK would print each one through a global handler.
type loggingExporter struct {
	sdk.SpanExporter

	log      *slog.Logger
	failures rate.Sometimes
}

func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.failures.Do(func() { e.log.Warn("could not export spans; jobs are not affected", "error", err) })
	}
	return nil
}
