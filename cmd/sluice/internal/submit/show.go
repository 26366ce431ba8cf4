package submit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/sluice/sluice/pkg/client"
)

// ShowSummary prints how a run ended.
func ShowSummary(out io.Writer, s Summary) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "%d succeeded, %d failed", s.Succeeded, s.Failed)
	var earlier []string
	if s.Kept > 0 {
		earlier = append(earlier, fmt.Sprint(s.Kept, " from earlier runs"))
	}
	if s.Replayed > 0 {
		earlier = append(earlier, fmt.Sprint(s.Replayed, " replayed at no new cost"))
	}
	if len(earlier) > 0 {
		fmt.Fprintf(w, " (%s)", strings.Join(earlier, ", "))
	}
	switch {
	case s.NewCostUSD > 0 && len(earlier) > 0:
		fmt.Fprintf(w, ", costing %s for the %d new", dollars(s.NewCostUSD), s.New)
	case s.NewCostUSD > 0:
		fmt.Fprintf(w, ", costing %s", dollars(s.NewCostUSD))
	}
	fmt.Fprintf(w, ". Results are in %s\n", s.Output)
	if s.SetAside > 0 {
		fmt.Fprintf(w, "Results of requests that are no longer in the input (%d) were moved to %s%s\n", s.SetAside, s.Output, asideSuffix)
	}
	return w.Flush()
}

// ShowJob prints a job, and its result if it has one.
func ShowJob(w io.Writer, job *client.Job) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Job\t%s\nStatus\t%s\nModel\t%s\nCreated\t%s\n", printable(job.ID), printable(string(job.Status)), printable(job.Model), created(job))
	if job.Position > 0 {
		fmt.Fprintf(table, "Position\t%d\n", job.Position)
	}
	if job.ETASeconds > 0 {
		fmt.Fprintf(table, "Expected wait\t%s\n", time.Duration(math.Ceil(job.ETASeconds))*time.Second)
	}
	if job.WaitingFor != "" {
		fmt.Fprintf(table, "Waiting for\t%s\n", printable(job.WaitingFor))
	}
	if job.ExpectedFinish > 0 {
		fmt.Fprintf(table, "Expected finish\t%s\n", time.Unix(job.ExpectedFinish, 0).Format(time.DateTime))
	}
	if job.Done() {
		fmt.Fprintf(table, "Cost\t%s\n", dollars(job.CostUSD))
	}
	var body bytes.Buffer
	if job.Result != nil {
		fmt.Fprintf(table, "Result\t%d\n", job.Result.Status)
		_ = json.Indent(&body, job.Result.Body, "", "  ") // fails only where there is no body
	}
	for text := range strings.Lines(body.String()) {
		fmt.Fprintln(table, printable(strings.TrimSuffix(text, "\n")))
	}
	return table.Flush()
}

// ShowPage prints a table of jobs, and how to get the next.
func ShowPage(w io.Writer, page *client.Page) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(page.Jobs) == 0 {
		fmt.Fprintln(table, "No async jobs to list.")
	} else {
		fmt.Fprintln(table, "JOB\tSTATUS\tMODEL\tCREATED\tCOST\tUSER")
	}
	for _, job := range page.Jobs {
		status := string(job.Status)
		if job.WaitingFor != "" {
			status += " (" + job.WaitingFor + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			printable(job.ID), printable(status), printable(job.Model), created(&job), dollars(job.CostUSD), printable(job.User))
	}
	if page.HasMore {
		fmt.Fprintf(table, "There are more: add --after %s\n", printable(page.Next))
	}
	return table.Flush()
}

func created(job *client.Job) string { return time.Unix(job.CreatedAt, 0).Format(time.DateTime) }

func dollars(usd float64) string {
	if usd >= 1 {
		return fmt.Sprintf("$%.2f", usd)
	}
	return "$" + strconv.FormatFloat(math.Round(usd*1e6)/1e6, 'f', -1, 64)
}

// printable keeps text from elsewhere from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
