package requestlog

import (
	"crypto/rand"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

const (
	idPrefix = "req_"
	// memberMark parts the id of a group of refusals from the number of one of them.
	memberMark = "-"

	// Each process may write so many refusals that name their user. A week of that takes about a tenth of the default log.
	detailedPerSecond, detailedBurst = 2, 100
	// A flood is more than floodSize refusals between two flushes. Its groups stay open for floodInterval.
	floodSize, floodInterval = 20, 10 * time.Second
)

var memberID = regexp.MustCompile(`^(` + idPrefix + `[a-z2-7]{26})` + memberMark + `\d+$`)

// NewID returns an id for a request that makes no job.
func NewID() string { return idPrefix + strings.ToLower(rand.Text()[:26]) }

// entryID returns the id of the entry that a request's id leads to. The members of a group share one, so none need be stored.
func entryID(requestID string) string {
	if member := memberID.FindStringSubmatch(requestID); member != nil {
		return member[1]
	}
	return requestID
}

// Refusal is a request that Sluice answered with an error of its own, and made no job of. What was not known yet is empty.
type Refusal struct {
	work.Owner

	Tier, Model string
	Endpoint    api.Endpoint
	TraceID     string
	Problem     *apierror.Problem
}

// Entry describes a refusal that is made now, all but its id and count.
func (r Refusal) Entry(now time.Time) Entry {
	return Entry{
		Created: now, At: now, Owner: r.Owner, Tier: r.Tier, Model: r.Model, Endpoint: r.Endpoint, TraceID: r.TraceID,
		Status: Refused, HTTPStatus: r.Problem.HTTPStatus(), Code: r.Problem.Code, Cause: r.Problem.Summary(),
	}
}

// refusals merges the refusals between two flushes into groups, so that a flood takes a few entries whatever it is made of.
// Refusals that are alike share a group. When too many are unlike, those of one key and code share one.
type refusals struct {
	mu       sync.Mutex
	detailed *rate.Limiter
	unpaid   *rate.Limiter // jobs that a budget refused, and that get an entry each
	groups   map[likeness]*group
	opened   time.Time
	count    int
}

type group struct {
	Entry

	wording string // of its first refusal, whose cause stands for all that are worded so
}

type likeness struct {
	work.Owner

	code     apierror.Code
	wording  string
	model    string
	endpoint api.Endpoint
	mixed    bool // it has only a key and a code
}

func newRefusals() refusals {
	return refusals{
		detailed: rate.NewLimiter(detailedPerSecond, detailedBurst), unpaid: rate.NewLimiter(detailedPerSecond, detailedBurst),
		groups: map[likeness]*group{},
	}
}

// AddRefusal notes a refusal, and returns the request id to answer it with.
func (l *Log) AddRefusal(r Refusal) (requestID string) {
	if !l.On() {
		return NewID()
	}
	id, number := l.refusals.add(l.conn.Clock.Now(), r)
	if number > 1 {
		return id + memberMark + strconv.Itoa(number)
	}
	l.wake()
	return id
}

// AddUnpaid notes the ending of a job that a budget refused before any attempt. A spent budget refuses
// every call for hours, so a flood of these is merged as other refusals are, and spares the entries of the calls that spent it.
func (l *Log) AddUnpaid(e *Entry, problem *apierror.Problem) {
	switch {
	case !l.On():
	case l.refusals.unpaid.AllowN(e.At, 1):
		l.Add(e)
	default:
		l.AddRefusal(Refusal{Owner: e.Owner, Tier: e.Tier, Model: e.Model, Endpoint: e.Endpoint, TraceID: e.TraceID, Problem: problem})
	}
}

// add returns the id of the refusal's group, and its number there.
func (rs *refusals) add(now time.Time, r Refusal) (id string, number int) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.count == 0 {
		rs.opened = now
	}
	rs.count++
	like := likeness{Owner: r.Owner, code: r.Problem.Code, wording: r.Problem.Wording(), model: r.Model, endpoint: r.Endpoint}
	if rs.groups[like] == nil && !rs.detailed.AllowN(now, 1) {
		like = likeness{Owner: work.Owner{Key: r.Key}, code: r.Problem.Code, mixed: true}
	}
	g := rs.groups[like]
	if g == nil {
		g = &group{Entry: r.Entry(now), wording: r.Problem.Wording()}
		g.ID = NewID()
		rs.groups[like] = g
	}
	g.merge(now, r)
	return g.ID, g.Count
}

// merge counts a refusal, and empties the fields that are not true of it.
func (g *group) merge(now time.Time, r Refusal) {
	if g.wording != r.Problem.Wording() {
		g.Cause = ""
	}
	keepIfSame(&g.User, r.User)
	keepIfSame(&g.Tier, r.Tier)
	keepIfSame(&g.Model, r.Model)
	keepIfSame(&g.Endpoint, r.Endpoint)
	keepIfSame(&g.TraceID, r.TraceID)
	g.At = now
	g.Count++
}

func keepIfSame[S ~string](shared *S, value S) {
	if *shared != value {
		*shared = ""
	}
}

// addRefusals closes the open groups and adds their entries. Unless all are wanted, those of a flood stay open for a while.
func (l *Log) addRefusals(all bool) {
	groups, stayOpen := l.refusals.take(l.conn.Clock.Now(), all)
	for _, g := range groups {
		l.Add(&g.Entry)
	}
	if stayOpen {
		l.wake()
	}
}

func (rs *refusals) take(now time.Time, all bool) (groups map[likeness]*group, stayOpen bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if !all && rs.count > floodSize && now.Sub(rs.opened) < floodInterval {
		return nil, true
	}
	if rs.count > 0 {
		groups, rs.groups, rs.count = rs.groups, map[likeness]*group{}, 0
	}
	return groups, false
}
