package tracing

import (
	"cmp"
	"net/url"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/pkg/policy"
)

// Where the GenAI conventions have another name for something than Sluice has.
var (
	operationNames = map[api.Endpoint]string{api.Responses: "chat", api.Messages: "chat", api.Completions: "text_completion"}
	providerNames  = map[string]string{"azure": "azure.ai.openai", "gemini": "gcp.gemini", "mistral": "mistral_ai"}
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// modelCall describes an attempt by the GenAI conventions.
func modelCall(job Job, a requestlog.Attempt, target *policy.Target) span {
	operation, model, provider := cmp.Or(operationNames[job.Endpoint], string(job.Endpoint)), a.Model, a.Provider
	attrs := attributes{attribute.Bool("gen_ai.request.stream", job.Stream)}
	if target != nil {
		model, provider = cmp.Or(target.Upstream, model), cmp.Or(providerNames[target.Provider.Kind], target.Provider.Kind, provider)
		attrs.server(target.Provider.URL)
	}
	attrs.text("gen_ai.operation.name", operation)
	attrs.text("gen_ai.provider.name", provider)
	attrs.text("gen_ai.request.model", model)
	attrs.count("gen_ai.usage.input_tokens", a.Usage.Input)
	attrs.count("gen_ai.usage.output_tokens", a.Usage.Output)
	attrs.count("gen_ai.usage.reasoning.output_tokens", a.Usage.Reasoning)
	attrs.count("gen_ai.usage.cache_read.input_tokens", a.Usage.Cached)
	attrs.count("gen_ai.usage.cache_write.input_tokens", a.Usage.CacheWrite)
	attrs.count("gen_ai.usage.cache_creation.input_tokens", a.Usage.CacheWrite) // its name up to version 1.41
	if a.Cost > 0 {
		attrs = append(attrs, attribute.Float64("gen_ai.usage.cost", a.Cost.USD()))
	}
	if a.Usage.Estimated {
		attrs = append(attrs, attribute.Bool("sluice.usage.estimated", true))
	}
	if job.Stream && a.FirstToken > 0 {
		attrs = append(attrs, attribute.Float64("gen_ai.response.time_to_first_chunk", a.FirstToken.Seconds()))
	}
	return span{name: operation + " " + model, kind: trace.SpanKindClient, start: a.Started, end: a.Started.Add(a.Took), attributes: attrs}
}

func (a *attributes) server(providerURL string) {
	address, err := url.Parse(providerURL)
	if err != nil {
		return
	}
	port, _ := strconv.ParseInt(cmp.Or(address.Port(), defaultPorts[address.Scheme]), 10, 64)
	a.text("server.address", address.Hostname())
	a.count("server.port", port)
}
