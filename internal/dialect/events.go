package dialect

import (
	"cmp"

	"github.com/sluice/sluice/internal/sse"
)

// eventList collects the events that Replay makes, for the APIs that name theirs.
type eventList []sse.Event

// add appends an event made of a type and other members, each given as a name and its JSON.
func (l *eventList) add(name string, members ...member) {
	data := []byte(`{"type":"` + name + `"`)
	for _, m := range members {
		data = append(data, `,"`+m.name+`":`+cmp.Or(m.raw, "null")...)
	}
	*l = append(*l, sse.Event{Name: name, Data: append(data, '}')})
}

// member is one name of a JSON object, and its value as JSON.
type member struct{ name, raw string }
