package terminal

import (
	"cmp"
	"io"
	"strings"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
)

// Teams writes the teams as a table.
func Teams(w io.Writer, list admin.TeamList) error {
	var p page
	if len(list.Teams) == 0 {
		p.linef("There are no teams. Make one with: sluice teams create NAME")
	}
	var rows [][]string
	for _, t := range list.Teams {
		rows = append(rows, []string{
			t.Name, string(t.Source), nonZero(t.DailyBudget, human.USD), nonZero(t.MonthlyBudget, human.USD),
			cmp.Or(when(t.Shadowed, "unused: the policy has this name"), strings.Join(t.Keys, ","), "-"),
		})
	}
	p.table([]string{"NAME", "SOURCE", "DAILY BUDGET", "MONTHLY BUDGET", "KEYS"}, rows)
	return p.writeTo(w)
}

// RemovedTeam confirms that a team is gone.
func RemovedTeam(w io.Writer, t admin.RemovedTeam) error {
	return writeLine(w, "Removed team “"+human.Escape(t.Name)+"”. Its usage stays in the reports.")
}
