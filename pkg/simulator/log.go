package simulator

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/tidwall/gjson"
)

// LogEntry is one line of a [Log].
type LogEntry struct {
	Event   string `json:"event"` // "call" or "end"
	Number  int64  `json:"call"`  // the same on both lines of a call
	Time    int64  `json:"time"`  // Unix nanoseconds
	Path    string `json:"path"`
	Model   string `json:"model"`
	User    string `json:"user,omitempty"` // the body's
	Message string `json:"message"`        // the first 64 characters of the last message

	Outcome      Outcome `json:"outcome,omitempty"`
	Status       int     `json:"status,omitempty"`
	Fault        Kind    `json:"fault,omitempty"`
	InputTokens  int     `json:"input_tokens,omitempty"`
	OutputTokens int     `json:"output_tokens,omitempty"`
	Bill         int64   `json:"bill_nano_usd,omitempty"`
}

// Log writes a JSON line as each call arrives and another as it ends. Its
// methods OnCall and OnEnd are the hooks of a [Config].
type Log struct {
	mu      sync.Mutex
	encoder *json.Encoder
	err     error
}

// NewLog makes a Log that writes each line to w at once.
func NewLog(w io.Writer) *Log { return &Log{encoder: json.NewEncoder(w)} }

// OnCall writes a call's arrival.
func (l *Log) OnCall(_ context.Context, call Call) { l.write(newEntry("call", call)) }

// OnEnd writes a call's end.
func (l *Log) OnEnd(call Call, result Result) {
	entry := newEntry("end", call)
	entry.Time, entry.Outcome, entry.Status, entry.Fault = result.Time.UnixNano(), result.Outcome, result.Status, result.Fault
	entry.InputTokens, entry.OutputTokens = result.InputTokens, result.OutputTokens
	entry.Bill = result.Bill
	l.write(entry)
}

// Err returns the error that stopped the log, if one did.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *Log) write(entry LogEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = l.encoder.Encode(entry)
	}
}

func newEntry(event string, call Call) LogEntry {
	return LogEntry{
		Event: event, Number: call.Number, Time: call.Time.UnixNano(), Path: call.URL.Path, Model: call.Model,
		User: gjson.GetBytes(call.Body, "user").Str, Message: fmt.Sprintf("%.64s", call.LastMessage()),
	}
}
