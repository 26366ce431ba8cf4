package deploy

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// receiver is an OTLP collector, over both HTTP and gRPC.
type receiver struct {
	collector.UnimplementedTraceServiceServer

	httpURL, grpcURL string

	mu    sync.Mutex
	spans []span
}

// A span's attributes include its resource's.
type span struct {
	*otlp.Span

	attributes map[string]string
}

func startReceiver(t *testing.T) *receiver {
	r := &receiver{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, request *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(request.Body)
		if proto.Unmarshal(body, &export) != nil || request.Header.Get("Authorization") != "Basic abc" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = r.Export(request.Context(), &export)
	})
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	rpc := grpc.NewServer()
	collector.RegisterTraceServiceServer(rpc, r)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)
	r.httpURL, r.grpcURL = web.URL, "http://"+listener.Addr().String()
	return r
}

func (r *receiver) Export(_ context.Context, export *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, process := range export.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				attributes := map[string]string{}
				for _, pair := range slices.Concat(process.GetResource().GetAttributes(), s.GetAttributes()) {
					attributes[pair.GetKey()] = textOf(pair.GetValue())
				}
				r.spans = append(r.spans, span{s, attributes})
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func textOf(value *common.AnyValue) string {
	switch v := value.GetValue().(type) {
	case *common.AnyValue_IntValue:
		return fmt.Sprint(v.IntValue)
	case *common.AnyValue_DoubleValue:
		return fmt.Sprint(v.DoubleValue)
	case *common.AnyValue_ArrayValue:
		var items []string
		for _, item := range v.ArrayValue.GetValues() {
			items = append(items, textOf(item))
		}
		return strings.Join(items, ",")
	}
	return value.GetStringValue()
}

// of returns a request's spans: its own, and then its parts in order.
func (r *receiver) of(id string) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := slices.DeleteFunc(slices.Clone(r.spans), func(s span) bool { return s.attributes["sluice.request.id"] != id })
	order := func(s span) int64 {
		if s.GetKind() == otlp.Span_SPAN_KIND_SERVER {
			return 0
		}
		return int64(s.GetEndTimeUnixNano())
	}
	slices.SortFunc(spans, func(a, b span) int { return int(order(a) - order(b)) })
	return spans
}

// await waits for a request's spans, and checks their names and that they form one tree.
func (r *receiver) await(t *testing.T, id string, names ...string) (spans []span) {
	t.Helper()
	proc.Await(t, fmt.Sprintf("spans %q", names), func() bool {
		spans = r.of(id)
		return len(spans) >= len(names)
	})
	for i, s := range spans {
		if i >= len(names) || s.GetName() != names[i] || i > 0 && s.parent() != spans[0].traceParent() {
			t.Fatalf("want a tree of %q, got %v", names, spans)
		}
	}
	return spans
}

func (s span) traceParent() string { return fmt.Sprintf("00-%x-%x-01", s.GetTraceId(), s.GetSpanId()) }
func (s span) parent() string      { return fmt.Sprintf("00-%x-%x-01", s.GetTraceId(), s.GetParentSpanId()) }

func (s span) want(t *testing.T, keysAndValues ...string) {
	t.Helper()
	for pair := range slices.Chunk(keysAndValues, 2) {
		if got := s.attributes[pair[0]]; got != pair[1] {
			t.Errorf("%s of span %q is %q, want %q", pair[0], s.GetName(), got, pair[1])
		}
	}
	if failed := s.GetStatus().GetCode() == otlp.Status_STATUS_CODE_ERROR; failed != (s.attributes["error.type"] != "") {
		t.Errorf("span %q has status %v and error.type %q", s.GetName(), s.GetStatus(), s.attributes["error.type"])
	}
}

const tracedPolicy = `
providers: {sim: {url: "${PROVIDER}", kind: vllm}}
models: {m: {provider: sim, upstream: real, price: {input: 2, output: 8}}}
retry: {base: 40ms}
`

func TestTraceJoinsTheCallersAcrossProcesses(t *testing.T) {
	t.Parallel()
	const callers, prompt = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "my-secret-prompt"
	r := startReceiver(t)
	sentParents := make(chan string, 10)
	provider, providerURL := nodetest.Provider(t, simulator.Config{OnCall: func(_ context.Context, call simulator.Call) { sentParents <- call.Header.Get("Traceparent") }})
	policyFile := proc.PolicyFile(t, tracedPolicy, providerURL)
	front := proc.Serve(t, proc.Env{
		"SLUICE_POLICY": policyFile, "SLUICE_ROLES": "ingress,dispatcher", "OTEL_BSP_SCHEDULE_DELAY": "20",
		"OTEL_EXPORTER_OTLP_ENDPOINT": r.httpURL, "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20abc",
	})
	caller := front.Caller().With("X-User-Id", "ann")

	expired := caller.With("Sluice-Max-Wait", "200ms").Post(t.Context(), proc.Chat("m", prompt))
	spans := r.await(t, expired.Header.Get("Sluice-Job-Id"), "sluice chat", "queue")
	spans[0].want(t, "sluice.status", "expired", "error.type", "queue_timeout", "service.name", "sluice")
	if len(spans[0].GetParentSpanId()) > 0 {
		t.Error("a call with no traceparent has a parent")
	}

	worker := proc.Serve(t, proc.Env{
		"SLUICE_POLICY": policyFile, "SLUICE_ROLES": "worker", "SLUICE_NATS_URL": front.NATSURL, "OTEL_BSP_SCHEDULE_DELAY": "20",
		"OTEL_EXPORTER_OTLP_ENDPOINT": r.grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_SERVICE_NAME": "back",
		"OTEL_TRACES_SAMPLER": "always_off", // the ingress has decided
	})
	notSampled := strings.TrimSuffix(callers, "1") + "0"
	unsampled := caller.With("Traceparent", notSampled).Post(t.Context(), proc.Chat("m", prompt))

	provider.SetFaults(simulator.Fault{Kind: simulator.ServerError, Times: 1})
	reply := caller.With("Traceparent", callers).Post(t.Context(), proc.Chat("m", prompt))
	spans = r.await(t, reply.Header.Get("Sluice-Job-Id"), "sluice chat", "queue", "chat real", "queue", "chat real")
	spans[0].want(t, "sluice.status", "succeeded", "user.id", "ann", "gen_ai.usage.input_tokens", "")
	spans[2].want(t, "error.type", "500", "sluice.verdict", "faulted", "service.name", "back")
	spans[4].want(t, "gen_ai.operation.name", "chat", "gen_ai.provider.name", "vllm", "gen_ai.request.model", "real", "server.address", "127.0.0.1",
		"gen_ai.usage.input_tokens", reply.Field("usage.prompt_tokens"), "gen_ai.usage.output_tokens", reply.Field("usage.completion_tokens"),
		"sluice.provider.request_id", reply.Header.Get("X-Request-Id"), "error.type", "", "user.id", "ann")
	if got := spans[3].attributes["sluice.waited_for"]; !strings.Contains(got, "backoff") {
		t.Errorf("the second wait was for %q", got)
	}
	if got := spans[0].parent(); got != callers {
		t.Errorf("the request's parent is %s", got)
	}
	for _, want := range []string{notSampled, spans[2].traceParent(), spans[4].traceParent()} {
		if got := <-sentParents; got != want {
			t.Errorf("the provider got the traceparent %s, want %s", got, want)
		}
	}

	refused := caller.With("Traceparent", callers).With("X-User-Id", "not\xffUTF-8").Post(t.Context(), proc.Chat("unknown", prompt))
	r.await(t, refused.Header.Get("X-Request-Id"), "sluice chat")[0].want(t, "sluice.status", "refused")

	async := caller.Submit(t, proc.Chat("m", prompt))
	traceID := hex.EncodeToString(r.await(t, async, "sluice chat", "queue", "chat real")[0].GetTraceId())
	proc.Await(t, "the request log to name the trace", func() bool {
		return front.Operator().Get(t.Context(), "/admin/v1/requests/"+async).Field("trace_id") == traceID
	})

	worker.Term()
	worker.Wait()
	if spans := r.of(unsampled.Header.Get("Sluice-Job-Id")); len(spans) > 0 || unsampled.Status != http.StatusOK {
		t.Errorf("a call that its caller does not sample got %v, and spans %v", unsampled, spans)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.Contains(fmt.Sprint(r.spans), prompt) {
		t.Error("a span has the prompt")
	}
}

func TestTroubleWithTracingFailsNoJob(t *testing.T) {
	t.Parallel()
	_, providerURL := nodetest.Provider(t, simulator.Config{})
	for endpoint, warning := range map[string]string{
		startReceiver(t).httpURL: "could not export spans", // for lack of its password
		"no-scheme":              "tracing is off.*must be a URL",
	} {
		s := proc.Serve(t, proc.Env{
			"SLUICE_POLICY": proc.PolicyFile(t, tracedPolicy, providerURL), "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "20",
		})
		wantAnswer(t, s.Caller().Post(t.Context(), proc.Chat("m", "hello")).Body)
		s.AwaitLog(warning)
	}
}
