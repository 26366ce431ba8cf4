package sse

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// readAll returns each event as "name|data", and the error that ended them.
func readAll(src io.Reader, maxEvent int) ([]string, error) {
	r := NewReader(src, maxEvent)
	var events []string
	for {
		e, err := r.Next()
		if err != nil {
			return events, err
		}
		events = append(events, e.Name+"|"+string(e.Data))
	}
}

func TestReader(t *testing.T) {
	for name, c := range map[string]struct {
		stream string
		want   []string
		end    error
	}{
		"LF":                     {"event: a\ndata: 1\n\ndata:2\n\n", []string{"a|1", "|2"}, io.EOF},
		"CRLF":                   {"data: 1\r\ndata: 2\r\n\r\n", []string{"|1\n2"}, io.EOF},
		"CR":                     {"data: 1\r\rdata: 2\r\r", []string{"|1", "|2"}, io.EOF},
		"byte order mark":        {"\ufeffdata: 1\n\n", []string{"|1"}, io.EOF},
		"comments, ids":          {": hi\n\nid: 4\nretry: 1\n: hi\ndata:  1\n\n", []string{"| 1"}, io.EOF},
		"a name without data":    {"event: a\n\ndata: 1\n\n", []string{"|1"}, io.EOF},
		"no last blank line":     {"data: 1\n", []string{"|1"}, io.EOF},
		"cut within a line":      {"data: 1\n\ndata: {", []string{"|1"}, io.ErrUnexpectedEOF},
		"at the limit":           {"data: 12345678\n\n", []string{"|12345678"}, io.EOF},
		"lines over the limit":   {"data: 1234\ndata: 5678\n\n", nil, ErrTooLarge},
		"a line that never ends": {strings.Repeat("x", 100), nil, ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			for _, src := range []io.Reader{strings.NewReader(c.stream), iotest.OneByteReader(strings.NewReader(c.stream))} {
				if got, err := readAll(src, 8); !slices.Equal(got, c.want) || !errors.Is(err, c.end) {
					t.Errorf("got %q, %v; want %q, %v", got, err, c.want, c.end)
				}
			}
		})
	}
}

func TestLargeEventPassesWhole(t *testing.T) {
	large := bytes.Repeat([]byte("0123456789"), 500_000)
	stream := Event{Data: []byte("after")}.Append(Event{Name: "big", Data: large}.Append(nil))
	got, _ := readAll(bytes.NewReader(stream), len(large))
	if !slices.Equal(got, []string{"big|" + string(large), "|after"}) {
		t.Errorf("got %d events, not the two that were sent", len(got))
	}
}

func TestEventDoesNotWaitForTheNext(t *testing.T) {
	for _, stream := range []string{"data: 1\n\n", "data: 1\r\r", "data: 1\r\n\r\n"} {
		src := io.MultiReader(strings.NewReader(stream), readerFunc(func() { t.Errorf("read past %q", stream) }))
		if e, err := NewReader(src, 8).Next(); err != nil || string(e.Data) != "1" {
			t.Errorf("%q gave %q, %v", stream, e.Data, err)
		}
	}
}

type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

var lineEnds = regexp.MustCompile("\r\n|\r|\n")

// simpleParse is the format's rules, applied to a whole stream at once.
func simpleParse(stream string) (events []string) {
	var name string
	var data []string
	for _, line := range lineEnds.Split(strings.TrimPrefix(stream, "\ufeff"), -1) {
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			if data != nil {
				events = append(events, name+"|"+strings.Join(data, "\n"))
			}
			name, data = "", nil
		case field == "event":
			name = value
		case field == "data":
			data = append(data, value)
		}
	}
	return events
}

func FuzzReader(f *testing.F) {
	f.Add("\ufeffevent: a\r\ndata: 1\rdata\n\n: c\ndata:  2\r\n\r")
	f.Add("data: " + strings.Repeat("x", 5000) + "\n\ndata: y")
	f.Fuzz(func(t *testing.T, stream string) {
		stream += "\n"
		want := simpleParse(stream)
		var again []byte
		for _, e := range want {
			if name, data, _ := strings.Cut(e, "|"); !strings.Contains(stream, "|") {
				again = Event{Name: name, Data: []byte(data)}.Append(again)
			}
		}
		sources := []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))}
		if again != nil {
			sources = append(sources, bytes.NewReader(again))
		}
		for i, src := range sources {
			if got, err := readAll(src, len(stream)); !slices.Equal(got, want) || !errors.Is(err, io.EOF) {
				t.Fatalf("source %d: got %q, %v; want %q", i, got, err, want)
			}
		}
	})
}
