package terminal

import (
	"cmp"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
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
			nonZero(float64(k.MaxQueued), exact), nonZero(k.DailyBudget, human.USD), nonZero(k.MonthlyBudget, human.USD),
			cmp.Or(k.Team, "-"), cmp.Or(strings.Join(k.Models, ","), "all"), cmp.Or(k.Expires, "-"),
			cmp.Or(when(k.Shadowed, "unusable: the policy has this name"), when(k.Expired, "expired"),
				when(k.Blocked, "blocked"), when(k.Paused, "paused"), "active") +
				when(!k.OverlapEnds.IsZero(), ", old secret until "+k.OverlapEnds.Format(time.RFC3339)),
		})
	}
	p.table([]string{
		"NAME", "SOURCE", "TIER", "NAMES USERS", "BURST", "RATE", "MAX QUEUED", "DAILY BUDGET", "MONTHLY BUDGET", "TEAM", "MODELS", "EXPIRES", "STATE",
	}, rows)
	for _, k := range list.Keys {
		if k.Webhook != nil {
			p.linef("%s has a webhook: %s", human.Escape(k.Name), cmp.Or(k.Webhook.URL, "see the policy file"))
		}
	}
	return p.writeTo(w)
}

// CreatedKey writes the secret alone to w, for a script to take, and what to know about it to notes.
func CreatedKey(w, notes io.Writer, k admin.CreatedKey) error {
	if err := writeLine(w, human.Escape(k.Secret)); err != nil {
		return err
	}
	return writeLine(notes, "Created "+human.Describe(work.Selector{Key: k.Name})+". Save it now: it cannot be shown again."+
		when(k.First, "\nThis is the first key, so from now on every caller needs one."))
}

// RotatedKey writes the new secret alone to w, and what becomes of the old one to notes.
func RotatedKey(w, notes io.Writer, k admin.RotatedKey) error {
	if err := writeLine(w, human.Escape(k.Secret)); err != nil {
		return err
	}
	old := cmp.Or(when(k.OverlapEnds.IsZero(), "has stopped working"), "works until "+k.OverlapEnds.Format(time.RFC3339))
	return writeLine(notes, "Rotated "+human.Describe(work.Selector{Key: k.Name})+". Save the new secret: it cannot be shown again. The old one "+old+".")
}

// RevokedKey confirms that a key is gone, and says what became of its jobs.
func RevokedKey(w io.Writer, k admin.RevokedKey) error {
	jobs := "No dispatcher answered, so its queued jobs were not counted. They will be cancelled."
	if k.Queued != nil {
		jobs = "It had " + human.Count(*k.Queued, "job") + " queued" + when(*k.Queued > 0, ", now cancelled") + "."
	}
	return writeLine(w, "Revoked "+human.Describe(work.Selector{Key: k.Name})+".\n"+jobs)
}
