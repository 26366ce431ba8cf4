// Package metrics declares every Prometheus metric that Sluice exports.
//
// Labels come from the policy or from fixed lists, never from a caller: a model
// reached through the wildcard is labelled "*".
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is one process's metrics. New says what each measures.
type Metrics struct {
	// Every process.
	Jobs          *prometheus.CounterVec
	PolicyValid   prometheus.Gauge
	NATSConnected prometheus.Gauge
	StoreLosses   prometheus.Gauge

	RequestLogDropped prometheus.Counter

	// Ingress.
	Admissions *prometheus.CounterVec
	Refusals   *prometheus.CounterVec

	// The active dispatcher. A standby reports DispatcherActive alone.
	DispatcherActive  *prometheus.GaugeVec
	QueueDepth        *prometheus.GaugeVec
	OldestWait        *prometheus.GaugeVec
	BackgroundDepth   *prometheus.GaugeVec
	DeadlinesAtRisk   *prometheus.GaugeVec
	PoolSlots         *prometheus.GaugeVec
	Running           *prometheus.GaugeVec
	BreakerState      *prometheus.GaugeVec
	BudgetUsed        *prometheus.GaugeVec
	MonthlyBudgetUsed *prometheus.GaugeVec
	BudgetsRefusing   *prometheus.GaugeVec
	SilentFor         *prometheus.GaugeVec

	// The active dispatcher, for each member of a pool.
	MemberLoad         *prometheus.GaugeVec
	MemberRunning      *prometheus.GaugeVec
	MemberBreakerState *prometheus.GaugeVec
	MemberTokens       *prometheus.CounterVec
	MemberSpills       *prometheus.CounterVec

	// The active dispatcher, for each key that has a webhook.
	WebhookAttempts *prometheus.CounterVec
	WebhookPending  *prometheus.GaugeVec
	WebhookDropped  *prometheus.CounterVec

	// Workers.
	QueueWait        *prometheus.HistogramVec
	ProviderDuration *prometheus.HistogramVec
	FirstToken       *prometheus.HistogramVec
	Attempts         *prometheus.CounterVec
	Fallbacks        *prometheus.CounterVec
	Tokens           *prometheus.CounterVec
	Cost             *prometheus.CounterVec

	registry *prometheus.Registry
	names    []string
}

// New makes the metrics in a registry of their own.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	m.Jobs = m.counter("sluice_jobs_total", "Jobs whose result this process recorded, by final status.", "status")
	m.PolicyValid = m.gauge("sluice_policy_valid", "1 if the policy file on disk is the one in force.").WithLabelValues()
	m.NATSConnected = m.gauge("sluice_nats_connected", "1 while connected to NATS.").WithLabelValues()
	m.StoreLosses = m.gauge("sluice_store_losses", "Notices of lost data that have not been dismissed.").WithLabelValues()
	m.RequestLogDropped = m.counter("sluice_request_log_dropped_total", "Entries that the request log could not store.").WithLabelValues()

	m.Admissions = m.counter("sluice_admissions_total", "Jobs stored, by the user's tier.", "tier")
	m.Refusals = m.counter("sluice_refusals_total", "Calls refused at the door, by error code.", "reason")

	m.DispatcherActive = m.gauge("sluice_dispatcher_active", "1 while this dispatcher holds the lease.")
	m.QueueDepth = m.gauge("sluice_queue_depth", "Jobs waiting.", "model")
	m.OldestWait = m.gauge("sluice_queue_oldest_wait_seconds", "How long the oldest queued job has waited.")
	m.BackgroundDepth = m.gauge("sluice_background_queue_depth", "Background jobs waiting. The queue's depth and waits leave them out.", "model")
	m.DeadlinesAtRisk = m.gauge("sluice_deadlines_at_risk", "Batches and other backlogs that are expected to miss their deadlines, of the 100 largest.")
	m.PoolSlots = m.gauge("sluice_pool_slots", "Calls that all workers together can run at once.")
	m.Running = m.gauge("sluice_running_calls", "Provider calls under way.", "model")
	m.BreakerState = m.gauge("sluice_breaker_state", "0 closed, 1 half open, 2 open.", "model")
	m.BudgetUsed = m.gauge("sluice_budget_used_ratio", "Share of today's budget spent; scope is system, team or key, and key names the team or key.", "scope", "key")
	m.MonthlyBudgetUsed = m.gauge("sluice_monthly_budget_used_ratio", "Share of this month's budget spent, with the same labels as today's.", "scope", "key")
	m.BudgetsRefusing = m.gauge("sluice_budgets_refusing", "Budgets that refuse or park calls, spent or not; users' budgets are counted under their key.", "scope", "period", "key")
	m.SilentFor = m.gauge("sluice_model_silent_seconds", "How long a provider of the model has answered nothing; 0 unless that is too long.", "model")

	m.MemberLoad = m.gauge("sluice_member_load_ratio", "Share of a pool member's scarcest limit that was lately in use.", "model", "member")
	m.MemberRunning = m.gauge("sluice_member_running_calls", "Calls under way to a pool member.", "model", "member")
	m.MemberBreakerState = m.gauge("sluice_member_breaker_state", "0 closed, 1 half open, 2 open.", "model", "member")
	m.MemberTokens = m.counter("sluice_member_tokens_total", "Tokens used at a pool member; kind is input or cached_input (a part of input).", "model", "member", "kind")
	m.MemberSpills = m.counter("sluice_member_spills_total", "Calls that went to another member, although this one had their conversation.", "model", "member")

	m.WebhookAttempts = m.counter("sluice_webhook_attempts_total", "Tries to deliver an event to a key's webhook; outcome is delivered or failed.", "key", "outcome")
	m.WebhookPending = m.gauge("sluice_webhook_pending_events", "Events that a key's webhook has yet to take.", "key")
	m.WebhookDropped = m.counter("sluice_webhook_dropped_events_total", "Events that were given up on, after a day or for want of room.", "key")

	m.QueueWait = m.histogram("sluice_queue_wait_seconds", "Time from admission to a job's first call.", "model")
	m.ProviderDuration = m.histogram("sluice_provider_duration_seconds", "Time that provider calls took.", "model")
	m.FirstToken = m.histogram("sluice_first_token_seconds", "Time from a streamed call to its first content.", "model")
	m.Attempts = m.counter("sluice_attempts_total", "Provider calls, by how they ended.", "model", "outcome")
	m.Fallbacks = m.counter("sluice_fallbacks_total", "Calls that went to this model in place of the one asked for.", "model")
	m.Tokens = m.counter("sluice_tokens_total", "Tokens used; kind is input, cached_input (a part of input) or output.", "model", "kind")
	m.Cost = m.counter("sluice_cost_usd_total", "Cost of provider calls in US dollars.", "model")
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Names lists Sluice's own metrics, those with no sample yet included.
func (m *Metrics) Names() []string { return m.names }

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return register(m, name, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
}

func (m *Metrics) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return register(m, name, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

func (m *Metrics) histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	seconds := []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 1800, 7200}
	return register(m, name, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, labels))
}

func register[C prometheus.Collector](m *Metrics, name string, collector C) C {
	m.registry.MustRegister(collector)
	m.names = append(m.names, name)
	return collector
}
