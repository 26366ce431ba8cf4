package ingress

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
)

// conversationHeaders are those in which clients name their conversation, the narrowest first.
var conversationHeaders = slices.Concat([]string{"X-Claude-Code-Session-Id", "Thread-Id"}, sessionHeaders)

// sessionOf returns the conversation that a request's headers name, or "".
func sessionOf(header http.Header) string {
	for _, name := range conversationHeaders {
		if session := header.Get(name); session != "" {
			return session + header.Get("X-Claude-Code-Agent-Id") // each subagent has a prompt of its own
		}
	}
	return ""
}

// mayReachPool reports whether any model of a job's chain is a pool.
func mayReachPool(p *policy.Policy, job *store.Record) bool {
	isPool := func(name string) bool {
		model := p.Model(name)
		return model != nil && model.Pool != nil
	}
	return isPool(job.Model) || slices.ContainsFunc(p.Model(job.Model).Fallback, isPool)
}
