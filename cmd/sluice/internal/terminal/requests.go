package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
)

// Requests writes a page of requests as a table.
func Requests(w io.Writer, list admin.RequestList) error {
	var p page
	if len(list.Data) == 0 {
		p.linef("The request log has no such request.")
	}
	var rows [][]string
	for _, r := range list.Data {
		rows = append(rows, []string{
			r.EndedAt.Format(time.RFC3339), r.ID, cmp.Or(r.Key, none), cmp.Or(human.Truncate(r.User, 32), none), cmp.Or(human.Truncate(r.Model, 32), none),
			ending(r), nonZero(r.WaitSeconds, human.Seconds), number(len(r.Attempts) + r.AttemptsOmitted),
			nonZero(float64(r.Usage.Input+r.Usage.Output), human.Rate), nonZero(r.CostUSD, human.USD),
		})
	}
	p.table([]string{"ENDED", "ID", "KEY", "USER", "MODEL", "STATUS", "WAIT", "ATTEMPTS", "TOKENS", "COST"}, rows)
	if list.Next != "" {
		p.linef("\nFor older ones, add: --after %s", human.Escape(list.Next))
	}
	return p.writeTo(w)
}

func ending(r admin.Request) string {
	failed := r.HTTPStatus >= 300
	return joinSome(" ", string(r.Status), when(failed, strconv.Itoa(r.HTTPStatus)), string(r.Code), when(r.Count > 1, "×"+number(r.Count)))
}

// Timeline writes one request, step by step.
func Timeline(w io.Writer, r admin.Request) error {
	var p page
	for _, field := range [][2]string{
		{"Request", r.ID},
		{"Status", ending(r)},
		{"Cause", r.Cause},
		{"From", joinSome(", ", labelled("key", r.Key), labelled("user", r.User), labelled("tier", r.Tier))},
		{"For", joinSome(", ", r.Model, string(r.Endpoint), when(r.Stream, "streamed"), when(r.Async, "async"), when(r.Background, "background"))},
		{"Used", used(r.Usage, r.CostUSD)},
		{"Trace", r.TraceID},
	} {
		if field[1] != "" {
			p.linef("%-8s %s", field[0], human.Escape(field[1]))
		}
	}
	p.table([]string{"TIME (UTC)", "TOOK", "STEP"}, steps(r))
	return p.writeTo(w)
}

func steps(r admin.Request) (rows [][]string) {
	add := func(at time.Time, took float64, what string) {
		rows = append(rows, []string{at.Format("2006-01-02 15:04:05.000"), nonZero(took, human.Seconds), what})
	}
	addWait := func(ended time.Time, seconds float64, causes []string) {
		const shortest = 0.001
		if seconds >= shortest {
			add(ended.Add(-duration(seconds)), seconds, "in the queue"+when(len(causes) > 0, ", waiting for: "+strings.Join(causes, ", ")))
		}
	}
	add(r.CreatedAt, 0, cmp.Or(when(r.Count > 1, "the first of "+number(r.Count)+" arrived"), "arrived"))
	for i, a := range r.Attempts {
		if i == 1 && r.AttemptsOmitted > 0 {
			rows = append(rows, []string{"…", none, human.Count(r.AttemptsOmitted, "attempt") + " left out"})
		}
		addWait(a.StartedAt, a.WaitSeconds, a.WaitedFor)
		add(a.StartedAt, a.Seconds, fmt.Sprintf("%s at %s: %s", a.Model, a.Provider, joinSome(", ",
			string(a.Verdict), cmp.Or(a.Error, when(a.Status != 0, strconv.Itoa(a.Status))),
			when(a.FirstTokenSeconds > 0, "first token after "+human.Seconds(a.FirstTokenSeconds)), used(a.Usage, a.CostUSD), labelled("id", a.ProviderRequestID))))
	}
	end := r.CreatedAt.Add(duration(r.Seconds))
	if r.LastWait != nil {
		addWait(end, r.LastWait.Seconds, r.LastWait.WaitedFor)
	}
	add(end, 0, when(r.EndedAt.IsZero(), "still ")+ending(r))
	return rows
}

func used(tokens admin.Tokens, cost float64) string {
	about := when(tokens.Estimated, "~")
	return joinSome(", ",
		when(tokens.Input+tokens.Output > 0, fmt.Sprintf("%s%s tokens in%s, %s%s out",
			about, number(tokens.Input), when(tokens.Cached > 0, " ("+number(tokens.Cached)+" cached)"), about, number(tokens.Output))),
		when(cost > 0, about+human.USD(cost)))
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func labelled(label, value string) string { return when(value != "", label+" "+value) }

// joinSome joins the parts that are not empty.
func joinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
