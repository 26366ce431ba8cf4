package terminal

import (
	"io"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/work"
)

// Paused confirms a pause.
func Paused(w io.Writer, p admin.Paused) error {
	if p.Blocked {
		return writeLine(w, "Blocked "+human.Describe(p.Selector)+", and cancelled "+human.Count(p.Cancelled, "queued job")+".")
	}
	return writeLine(w, "Paused "+human.Describe(p.Selector)+when(p.Cancelled > 0, ", and cancelled "+human.Count(p.Cancelled, "queued job"))+".")
}

// Resumed confirms the end of a pause.
func Resumed(w io.Writer, selector work.Selector) error {
	return writeLine(w, "Resumed "+human.Describe(selector)+".")
}
