package dialect

import (
	"math"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/work"
)

// maxTokenCount stands for any larger count, so that sums and products stay in range.
const maxTokenCount = math.MaxInt32

func tokenCount(v gjson.Result) int64 { return int64(max(0, min(v.Num, maxTokenCount))) }

// Tally is what an answer shows of its size.
type Tally struct {
	Reported        work.Usage // zero where the provider said nothing
	EstimatedOutput int64      // an estimate of the output, from the answer itself
	Billing         work.Billing
}

// Empty reports whether the answer shows no sign of anything that is billed.
func (t Tally) Empty() bool {
	return t.Reported == work.Usage{} && t.EstimatedOutput == 0 && t.Billing.Cost == 0
}

// meter builds a Tally. It measures the output itself too, for providers that report no usage and streams that break.
type meter struct {
	reported work.Usage
	billing  work.Billing
	output   textSize
	deltas   int64 // how many pieces were streamed: each is at least a token
}

func (m *meter) Tally() Tally {
	return Tally{Reported: m.reported, EstimatedOutput: max(m.output.tokens(), m.deltas), Billing: m.billing}
}

// count measures the strings in a value, less the labels that the model did not write.
func (m *meter) count(v gjson.Result) {
	if v.Type != gjson.JSON {
		m.output.addString(v.Str)
		return
	}
	for key, inner := range v.ForEach {
		switch key.Str {
		case "role", "type", "id", "call_id", "status", "format", "signature", "encrypted_content", "data", "url", "result":
		default:
			m.count(inner)
		}
	}
}

// countDelta counts one piece of a stream, and reports whether there was anything in it.
func (m *meter) countDelta(v gjson.Result) bool {
	before := m.output.bytes
	m.count(v)
	if m.output.bytes == before {
		return false
	}
	m.deltas++
	return true
}
