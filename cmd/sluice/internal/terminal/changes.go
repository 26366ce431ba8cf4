package terminal

import (
	"cmp"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/work"
)

// Keys writes the keys as a table.
func Keys(w io.Writer, list admin.KeyList) error {
	var p page
	if len(list.Keys) == 0 {
		p.linef("There are no keys. Make one with: sluice keys create NAME")
	}
	exact := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	var rows [][]string
	for _, k := range list.Keys {
		rows = append(rows, []string{
			k.Name, string(k.Source) + when(!k.Created.IsZero(), " "+k.Created.Format(time.DateOnly)), k.Tier,
			cmp.Or(when(k.NamesUsers, "yes"), "no"), nonZero(float64(k.Burst), exact), nonZero(k.Rate, exact),
			nonZero(float64(k.MaxQueued), exact), nonZero(k.DailyBudget, overview.USD), cmp.Or(strings.Join(k.Models, ","), "all"),
			cmp.Or(when(k.Shadowed, "unusable: the policy has this name"), when(k.Paused, "paused"), "active"),
		})
	}
	p.table([]string{"NAME", "SOURCE", "TIER", "NAMES USERS", "BURST", "RATE", "MAX QUEUED", "DAILY BUDGET", "MODELS", "STATE"}, rows)
	return p.writeTo(w)
}

// CreatedKey writes the secret alone to w, for a script to take, and what to know about it to notes.
func CreatedKey(w, notes io.Writer, k admin.CreatedKey) error {
	if err := say(w, overview.Plain(k.Secret)); err != nil {
		return err
	}
	return say(notes, "Created "+overview.Describe(work.Selector{Key: k.Name})+". Save it now: it cannot be shown again."+
		when(k.First, "\nThis is the first key, so from now on every caller needs one."))
}

// RevokedKey confirms that a key is gone.
func RevokedKey(w io.Writer, k admin.RevokedKey) error {
	return say(w, "Revoked "+overview.Describe(work.Selector{Key: k.Name})+".")
}

// Paused confirms a pause.
func Paused(w io.Writer, p admin.Paused) error {
	return say(w, "Paused "+overview.Describe(p.Selector)+when(p.Cancelled > 0, ", and cancelled "+overview.Count(p.Cancelled, "queued job"))+".")
}

// Resumed confirms the end of a pause.
func Resumed(w io.Writer, target work.Selector) error {
	return say(w, "Resumed "+overview.Describe(target)+".")
}

func say(w io.Writer, line string) error {
	_, err := io.WriteString(w, line+"\n")
	return err
}
