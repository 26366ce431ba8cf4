package simulator

import "strings"

// maxModels bounds Stats.Models, since callers choose the names.
const maxModels = 1000

// Counts are numbers of calls and tokens. Each call that has ended is counted under one [Outcome].
type Counts struct {
	Received     int64 `json:"received"`
	Answered     int64 `json:"answered"`
	Throttled    int64 `json:"throttled"`
	Faulted      int64 `json:"faulted"`
	Refused      int64 `json:"refused"`
	HungUp       int64 `json:"hung_up"`
	Running      int64 `json:"running"` // past the key and the limits, and not yet ended
	PeakRunning  int64 `json:"peak_running"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CachedTokens and CacheWriteTokens are the parts of InputTokens that were read from the cache, and added to it.
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// Bill is by the Tariff, in billionths of a dollar.
	Bill int64 `json:"bill_nano_usd,omitempty"`
}

// Stats are the counts since the start, in all and for the first 1,000 models named.
type Stats struct {
	Counts

	Models map[string]Counts `json:"models"`
}

// Stats returns a snapshot. A caller that has read its whole answer is already counted in it.
func (s *Simulator) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Counts: s.total, Models: make(map[string]Counts, len(s.models))}
	for name, counts := range s.models {
		stats.Models[name] = *counts
	}
	return stats
}

func (s *Simulator) countsLocked(model string) [2]*Counts {
	counts := s.models[model]
	if counts == nil {
		counts = new(Counts)
		if len(s.models) < maxModels {
			s.models[strings.Clone(model)] = counts
		}
	}
	return [2]*Counts{&s.total, counts}
}

func (c *Counts) arrive(admitted bool) {
	c.Received++
	if admitted {
		c.Running++
		c.PeakRunning = max(c.PeakRunning, c.Running)
	}
}

func (c *Counts) end(admitted bool, result Result) {
	if admitted {
		c.Running--
	}
	c.Bill += result.Bill
	c.InputTokens += int64(result.InputTokens)
	c.OutputTokens += int64(result.OutputTokens)
	c.CachedTokens += int64(result.CachedTokens)
	c.CacheWriteTokens += int64(result.CacheWriteTokens)
	switch result.Outcome {
	case Answered:
		c.Answered++
	case Throttled:
		c.Throttled++
	case Faulted:
		c.Faulted++
	case Refused:
		c.Refused++
	case HungUp:
		c.HungUp++
	}
}
