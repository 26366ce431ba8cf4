package admin

import (
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/usage"
	"github.com/sluice/sluice/pkg/policy"
)

// maxUsageRows bounds the memory of one report.
const maxUsageRows = 2_000_000

// Usage is a report of usage, with the adjustments that it includes.
type Usage struct {
	usage.Report

	Adjustments []BookedAdjustment `json:"adjustments,omitempty"`
}

// Amounts is what some calls used.
type Amounts = usage.Amounts

// UsageQuery asks for a report. Whatever is empty takes its default: all usage by day, for the week that ends today.
type UsageQuery struct {
	By        []string
	From, To  string
	Key, Team string
}

func (s *Server) usage(r *http.Request) (answer Usage, err error) {
	args, p := r.URL.Query(), s.cfg.Control.State().Policy
	query, problem := usage.ParseQuery(p.Budget, time.Now(), strings.Join(args["by"], ","), args.Get("from"), args.Get("to"))
	if problem != nil {
		return answer, problem
	}
	snapshot, err := s.cfg.Spend.Snapshot(r.Context(), p.Budget)
	if err != nil {
		return answer, err
	}
	filter := spend.Filter{Key: args.Get("key"), Team: args.Get("team")}
	report, adjustments, err := usage.Read(r.Context(), snapshot, p, query, filter, maxUsageRows)
	if err != nil {
		return answer, err
	}
	answer.Report = report
	for _, a := range adjustments {
		answer.Adjustments = append(answer.Adjustments, bookedInDollars(a))
	}
	if len(report.Rows) == 0 {
		return answer, checkNames(p, filter)
	}
	return answer, nil
}

func writeUsageCSV(w http.ResponseWriter, u Usage) {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	_ = u.WriteCSV(w) // the caller hung up
}

// checkNames tells a mistyped name from one that used nothing. A key or a team that is gone can still have usage.
func checkNames(p *policy.Policy, filter spend.Filter) error {
	switch {
	case filter.Key != "" && p.Keys[filter.Key] == nil:
		return apierror.Newf(apierror.InvalidRequest, "key: %.60q is not a key, and has no usage in those days", filter.Key)
	case filter.Team != "" && p.Teams[filter.Team] == nil:
		return apierror.Newf(apierror.InvalidRequest, "team: %.60q is not a team, and has no usage in those days", filter.Team)
	}
	return nil
}
