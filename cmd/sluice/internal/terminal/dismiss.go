package terminal

import (
	"io"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
)

// Dismissed confirms the end of the notices of lost data, and shows them a last time.
func Dismissed(w io.Writer, d admin.Dismissed) error {
	text := "Dismissed " + human.Count(len(d.Losses), "notice") + " of lost data."
	for _, loss := range d.Losses {
		text += "\n  " + human.Escape(loss.Text)
	}
	return writeLine(w, text)
}
