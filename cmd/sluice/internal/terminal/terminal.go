// Package terminal writes the admin API's answers for people and for programs.
// Names come from callers, so none of their control characters is ever written raw.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/human"
)

// none fills a cell that has no value.
const none = "-"

// A page gathers text and aligned tables.
type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// table writes rows under a heading, unless there are none.
func (p *page) table(heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if p.Len() > 0 {
		p.linef("")
	}
	columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = human.Escape(cell)
		}
		fmt.Fprintln(columns, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = columns.Flush() // a Builder does not fail
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.String())
	return err
}

// JSON writes an answer exactly. It also escapes what encoding/json leaves raw, such as U+009B, which starts a terminal command.
func JSON[Answer any](w io.Writer, answer Answer) error {
	data, err := json.MarshalIndent(answer, "", "  ")
	if err != nil {
		return err
	}
	var p page
	for _, r := range string(data) + "\n" {
		if r == '\n' || strconv.IsGraphic(r) {
			p.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&p, `\u%04x`, unit)
		}
	}
	return p.writeTo(w)
}

func number[N int | int64](n N) string { return human.Rate(float64(n)) }

// optional writes a figure that may be absent.
func optional(value *float64, write func(float64) string, absent string) string {
	if value == nil {
		return absent
	}
	return write(*value)
}

// nonZero writes a setting for which zero means that there is none.
func nonZero(value float64, write func(float64) string) string {
	if value == 0 {
		return none
	}
	return write(value)
}

// when returns text if the condition holds, and nothing otherwise.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func writeLine(w io.Writer, line string) error {
	_, err := io.WriteString(w, line+"\n")
	return err
}
