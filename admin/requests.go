package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	defaultRequestPage, maxRequestPage = 50, 1000
	// activityTimeout is how long the dispatcher has to say what a job is doing.
	activityTimeout = 500 * time.Millisecond
	secondLookAfter = 250 * time.Millisecond
	// batchResultPrefix takes the place of a job's own in the id of a line of a batch's results.
	batchResultPrefix = "batch_req_"
)

// RequestList is a page of requests, newest first. Next is the After of the next page, and empty after the last.
type RequestList struct {
	Data []Request `json:"data"`
	Next string    `json:"next"`
}

// RequestQuery selects requests that have ended. An empty field selects all.
type RequestQuery struct {
	Key, User, Model, Status string
	Since, Until             string
	After                    string
	Limit                    int
}

// Requests returns a page of the request log.
func (c *Client) Requests(ctx context.Context, q RequestQuery) (RequestList, error) {
	query := url.Values{"key": {q.Key}, "user": {q.User}, "model": {q.Model}, "status": {q.Status}, "since": {q.Since}, "until": {q.Until}, "after": {q.After}}
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	return send[RequestList](ctx, c, http.MethodGet, "requests?"+query.Encode(), nil)
}

// Request returns the request with an id: Sluice's, or a provider's.
func (c *Client) Request(ctx context.Context, id string) (Request, error) {
	return send[Request](ctx, c, http.MethodGet, "requests/"+strings.ReplaceAll(url.PathEscape(id), ".", "%2E"), nil)
}

func (s *Server) listRequests(r *http.Request) (list RequestList, err error) {
	args := r.URL.Query()
	query, err := parseRequestQuery(args, s.cfg.Conn.Clock.Now(), s.cfg.Control.State().Policy.Budget.Timezone)
	if err != nil {
		return list, err
	}
	page, next, err := s.findPage(r.Context(), strings.TrimSpace(args.Get("id")), query)
	list.Data = []Request{}
	for _, request := range page {
		list.Data = append(list.Data, showRequest(request))
	}
	if next.Batch != 0 {
		list.Next = fmt.Sprintf(positionFormat, next.Batch, next.Entry)
	}
	return list, err
}

func (s *Server) findPage(ctx context.Context, id string, query requestlog.Query) (page []*requestlog.Request, next requestlog.Position, err error) {
	if id == "" {
		s.cfg.Requests.CatchUp(ctx)
		return s.cfg.Requests.List(ctx, query)
	}
	request, err := s.awaitRequest(ctx, id)
	if request != nil && query.Matches(&request.Entry) {
		page = append(page, request)
	}
	return page, next, err
}

func (s *Server) getRequest(r *http.Request) (Request, error) {
	id := strings.TrimSpace(r.PathValue("id"))
	request, err := s.awaitRequest(r.Context(), id)
	switch {
	case err != nil:
		return Request{}, err
	case request != nil:
		return showRequest(request), nil
	case !s.cfg.Requests.On():
		return Request{}, apierror.Newf(apierror.NotFound, "no job has the id %.140q, and the request log is off: raise request_log.keep", id)
	}
	return Request{}, apierror.Newf(apierror.NotFound,
		"the request log has nothing with the id %.140q: it may have been dropped for its age or the log's size, or be a call that made no job and was not refused", id)
}

// awaitRequest looks twice for an id, since a caller can have its answer before a busy worker has logged it.
func (s *Server) awaitRequest(ctx context.Context, id string) (*requestlog.Request, error) {
	if line, ok := strings.CutPrefix(id, batchResultPrefix); ok {
		id = "job_" + line
	}
	began := time.Now()
	s.cfg.Requests.CatchUp(ctx)
	request, err := s.findRequest(ctx, id)
	if request != nil || err != nil || !broker.Sleep(ctx, secondLookAfter-time.Since(began)) {
		return request, err
	}
	s.cfg.Requests.CatchUp(ctx)
	return s.findRequest(ctx, id)
}

// findRequest returns nil for an unknown id. The job store has what the log lacks: a job that is unfinished, or whose entry was lost.
func (s *Server) findRequest(ctx context.Context, id string) (*requestlog.Request, error) {
	logged, ownID, err := s.cfg.Requests.Find(ctx, id)
	if err != nil || !store.ValidID(ownID) || logged != nil && id != ownID {
		return logged, err
	}
	job, err := s.cfg.Jobs.Get(ctx, ownID)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return logged, nil
	case err != nil:
		return nil, err
	case logged != nil && logged.Created.UnixMicro() == job.Created.UnixMicro(): // or an idempotency key has made the id anew
		return logged, nil
	}
	entry := job.Entry(job.Result)
	entry.At = s.cfg.Conn.Clock.Now()
	request := requestlog.NewRequest(entry)
	if job.Result == nil {
		s.addActivity(ctx, request)
	}
	err = s.cfg.Requests.AddSteps(ctx, request)
	if job.Result != nil {
		request.EndUnknown(job.Result.Waited)
	}
	return request, err
}

// addActivity adds what an unfinished job is doing now.
func (s *Server) addActivity(ctx context.Context, request *requestlog.Request) {
	ctx, cancel := context.WithTimeout(ctx, activityTimeout)
	defer cancel()
	switch activity, err := bus.AskActivity.Ask(ctx, s.cfg.Conn.Bus, request.ID); {
	case err != nil:
		request.Add(requestlog.Entry{Waited: request.At.Sub(request.Created), WaitedFor: work.WaitDispatcher})
	case activity.Running != nil:
		request.Status = work.Running
		request.Add(requestlog.StepOf(request.ID, *activity.Running, request.At))
	default:
		request.Add(requestlog.Entry{Waited: activity.Wait.Took, WaitedFor: activity.Wait.For})
	}
}

const positionFormat = "%d.%d"

var httpStatus = regexp.MustCompile(`^[1-5]\d\d$`)

func parseRequestQuery(args url.Values, now time.Time, zone *time.Location) (q requestlog.Query, err error) {
	q = requestlog.Query{
		Owner: work.Owner{Key: args.Get("key"), User: store.UserID(args.Get("user"))}, Model: args.Get("model"),
		Status: strings.ToLower(args.Get("status")), Limit: defaultRequestPage,
	}
	switch work.Status(q.Status) {
	case "", work.Succeeded, work.Failed, work.Cancelled, work.Expired, requestlog.Refused:
	case work.Queued, work.Running:
		return q, apierror.Newf(apierror.InvalidRequest, "status: the list has requests that have ended; look a %s job up by its id", q.Status)
	default:
		if !httpStatus.MatchString(q.Status) && !apierror.Code(q.Status).Known() {
			return q, apierror.Newf(apierror.InvalidRequest,
				"status: %.40q is none of succeeded, failed, cancelled, expired and refused, nor an HTTP status or an error code", q.Status)
		}
	}
	if text := args.Get("limit"); text != "" {
		q.Limit, err = strconv.Atoi(text)
		if err != nil || q.Limit < 1 || q.Limit > maxRequestPage {
			return q, apierror.Newf(apierror.InvalidRequest, "limit: write a number from 1 to %d, not %.40q", maxRequestPage, text)
		}
	}
	if text := args.Get("after"); text != "" {
		_, err = fmt.Sscanf(text, positionFormat, &q.Before.Batch, &q.Before.Entry)
		if err != nil || q.Before.Batch == 0 || q.Before.Entry < 0 {
			return q, apierror.Newf(apierror.InvalidRequest, `after: must be the "next" of an earlier page, not %.40q`, text)
		}
	}
	q.Since, err = parseMoment("since", args.Get("since"), now, zone)
	if err != nil {
		return q, err
	}
	if day, err := time.ParseInLocation(time.DateOnly, args.Get("until"), zone); err == nil { // all of it, as in a usage report
		q.Until = day.AddDate(0, 0, 1).Add(-time.Nanosecond)
		return q, nil
	}
	q.Until, err = parseMoment("until", args.Get("until"), now, zone)
	return q, err
}

// parseMoment reads a time, or how long ago it was. One with no zone is in the policy's.
func parseMoment(name, text string, now time.Time, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == len("1700000000") { // as in the callers' API
		return time.Unix(seconds, 0), nil
	}
	if strings.Contains(text, "T") { // a query turns the + of a zone into a space, unless it was escaped
		text = strings.ReplaceAll(text, " ", "+")
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	ago, err := policy.ParseDuration(text)
	if err != nil || ago < 0 {
		return time.Time{}, apierror.Newf(apierror.InvalidRequest,
			"%s: write how long ago, such as 10m or 2d, or a time, such as 2026-03-10, 2026-03-10T14:05 or 2026-03-10T14:05:00Z; not %.40q", name, text)
	}
	return now.Add(-ago), nil
}
