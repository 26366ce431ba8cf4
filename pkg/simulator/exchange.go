package simulator

import (
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	maxPooledBody  = 1 << 20
	fillerInterval = 50 * time.Millisecond
	errorPage      = "<html>\n<head><title>502 Bad Gateway</title></head>\n<body><h1>502 Bad Gateway</h1><p>simulated</p></body>\n</html>\n"
)

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// An exchange is one call, from its arrival to its result.
type exchange struct {
	sim      *Simulator
	w        http.ResponseWriter
	r        *http.Request
	api      dialect
	call     Call
	answer   answer
	fault    Fault
	counts   [2]*Counts
	admitted bool
	result   Result
}

func (s *Simulator) serveCall(w http.ResponseWriter, r *http.Request, api dialect) {
	body := bodies.Get().(*bytes.Buffer)
	defer s.recycle(body)
	body.Grow(int(min(r.ContentLength, maxPooledBody)) + bytes.MinRead)
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody))

	req := parseRequest(body.Bytes())
	if _, ok := api.(moderations); ok {
		req.model = cmp.Or(req.model, defaultModerator)
	}
	call := Call{Model: req.model, URL: r.URL, Header: r.Header, Body: body.Bytes()}
	x := exchange{sim: s, w: w, r: r, api: api, call: call, answer: s.compose(call, req, api)}
	refusal, outcome := x.arrive(x.check(err))
	if s.config.OnCall != nil {
		s.config.OnCall(r.Context(), x.call)
	}
	switch {
	case refusal != nil:
		x.refuse(refusal, outcome)
	case r.Context().Err() != nil:
		x.settle(HungUp)
	default:
		x.respond()
	}
}

func (s *Simulator) recycle(body *bytes.Buffer) {
	hookMayKeepIt := s.config.OnCall != nil || s.config.OnEnd != nil || s.config.CallTools != nil
	if !hookMayKeepIt && body.Cap() <= maxPooledBody {
		body.Reset()
		bodies.Put(body)
	}
}

func (x *exchange) check(readErr error) *problem {
	if !x.sim.authorized(x.r.Header) {
		return badKey
	}
	if readErr != nil {
		return invalid("Cannot read the body, which may be up to 64 MiB: " + readErr.Error())
	}
	if api, ok := x.api.(checker); ok {
		return cmp.Or(x.answer.check(), api.check(&x.answer.request))
	}
	return cmp.Or(x.answer.check(), x.checkStrictly(), x.sim.account.check(&x.answer.request), x.checkLength())
}

// arrive counts the call, applies the limits and draws its fault. The time is
// read under the lock, so that numbers and times are in the same order.
func (x *exchange) arrive(refusal *problem) (*problem, Outcome) {
	s, outcome := x.sim, Refused
	blocks := s.cache.blocksOf(&x.answer.request, x.api)
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if refusal == nil {
		refusal, outcome = s.throttleLocked(now, x.answer.inputTokens+x.answer.outputTokens()), Throttled
	}
	x.admitted = refusal == nil
	if x.admitted {
		x.fault = s.drawFaultLocked(now, x)
	}
	if x.admitted && len(blocks) > 0 && x.fault.problem() == nil {
		s.cache.use(now, blocks, &x.answer)
	}
	x.counts = s.countsLocked(x.call.Model)
	for _, counts := range x.counts {
		counts.arrive(x.admitted)
	}
	x.call.Time, x.call.Number = now, s.total.Received
	x.answer.id, x.answer.created = s.account.idPrefix()+strconv.FormatInt(x.call.Number, 10), now.Unix()
	x.answer.settleTerms(s.config.Tariff, x.api, x.call.Number)
	x.answer.suffer(x.fault.Kind, s.script)
	x.w.Header().Set("X-Request-Id", x.answer.id)
	s.describeLimitsLocked(x.w.Header(), now)
	return refusal, outcome
}

// settle ends the call. It comes before the last write: a caller that has its
// answer may call again at once, and must find its place under Concurrency free.
func (x *exchange) settle(outcome Outcome) {
	x.result.Time, x.result.Outcome, x.result.Fault = time.Now(), outcome, x.fault.Kind
	x.charge()
	x.sim.mu.Lock()
	for _, counts := range x.counts {
		counts.end(x.admitted, x.result)
	}
	x.sim.mu.Unlock()
	if x.sim.config.OnEnd != nil {
		x.sim.config.OnEnd(x.call, x.result)
	}
}

func (x *exchange) refuse(p *problem, outcome Outcome) {
	x.result.Status, x.result.Message = x.api.errorStatus(p), p.message
	x.settle(outcome)
	p.write(x.w, x.api)
}

func (x *exchange) respond() {
	if p := x.fault.problem(); p != nil {
		x.refuse(p, Faulted)
		return
	}
	if e, ok := providerErrors[x.fault.Kind]; ok {
		x.failAs(e)
		return
	}
	switch x.fault.Kind {
	case WholeInStart:
		x.streamWholeInStart()
	case HTMLError:
		x.result.Status = http.StatusBadGateway
		x.settle(Faulted)
		x.w.Header().Set("Content-Type", "text/html")
		x.w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(x.w, errorPage)
	case Reset:
		x.settle(Faulted)
		x.reset()
	case Silence:
		x.hang()
	case Filler:
		x.fill()
	case Empty:
		x.open()
		x.settle(Faulted)
	default:
		x.result.InputTokens, x.result.CachedTokens, x.result.CacheWriteTokens = x.answer.inputTokens, x.answer.cachedTokens, x.answer.writtenTokens
		x.sim.account.keep(x.api, &x.answer)
		if api, ok := x.api.(streamer); ok && x.answer.stream {
			x.stream(api)
		} else {
			x.plain()
		}
	}
}

func (x *exchange) reset() {
	conn, _, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // HTTP/2 resets the stream instead
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // without it, closing is orderly, which is still a failure
	}
	conn.Close()
}

func (x *exchange) hang() {
	<-x.r.Context().Done()
	x.settle(Faulted)
	panic(http.ErrAbortHandler) // if it is the server that is stopping, the caller must not see a clean end
}

func (x *exchange) fill() {
	w, filler := x.open(), "\n"
	if x.answer.stream {
		filler = ": keep-alive\n\n"
	}
	for {
		w.pending = append(w.pending, filler...)
		w.flush()
		if !x.sleepUntil(time.Now().Add(fillerInterval)) {
			x.hang()
		}
	}
}

// sleepUntil reports whether the caller is still there.
func (x *exchange) sleepUntil(due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-x.r.Context().Done():
		}
	}
	return x.r.Context().Err() == nil
}
