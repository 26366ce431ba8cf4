package faults

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/test/proc"
)

// poolRig is providers p0, p1 and so on, each a process with a cache.
type poolRig struct {
	t       *testing.T
	members []*proc.Provider
}

func newPoolRig(t *testing.T, members int) *poolRig {
	r := &poolRig{t: t}
	for range members {
		r.members = append(r.members, proc.Simulate(t, "--cache-tokens", "1000000", "--latency", "50ms"))
	}
	return r
}

// policy writes a file in which model m has the given provider field.
func (r *poolRig) policy(provider string) (path string) {
	var providers []string
	for i, member := range r.members {
		providers = append(providers, fmt.Sprintf("p%d: {url: %q}", i, member.URL))
	}
	return proc.PolicyFile(r.t, fmt.Sprintf("providers: {%s}\nmodels: {m: {provider: %s}}", strings.Join(providers, ", "), provider), "")
}

// turn sends a plain call of a conversation, and returns the provider that answered.
func turn(t *testing.T, caller proc.Caller, conversation int) string {
	reply := caller.Post(t.Context(), proc.Chat("m", fmt.Sprint(conversation, strings.Repeat(" and so on", 100))))
	wantAnswer(t, reply)
	return reply.Header.Get("Sluice-Provider")
}

// talk keeps conversations going, each with one call at a time.
type talk struct {
	t       *testing.T
	callers sync.WaitGroup
	mu      sync.Mutex
	ended   bool
	routes  [][]string // who answered each turn of each conversation
}

func startTalk(t *testing.T, caller proc.Caller, conversations int) *talk {
	k := &talk{t: t, routes: make([][]string, conversations)}
	for i := range conversations {
		k.callers.Go(func() {
			for ended := false; !ended; {
				provider := turn(t, caller, i)
				k.mu.Lock()
				k.routes[i], ended = append(k.routes[i], provider), k.ended || t.Failed()
				k.mu.Unlock()
			}
		})
	}
	t.Cleanup(k.end)
	return k
}

// next waits for some more turns of every conversation, and returns who answered the last of each.
func (k *talk) next() (providers []string) {
	var goals []int
	proc.Await(k.t, "more turns", func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		providers = nil
		for i, route := range k.routes {
			if i == len(goals) {
				goals = append(goals, len(route)+3)
			}
			if len(route) >= goals[i] {
				providers = append(providers, route[len(route)-1])
			}
		}
		return len(providers) == len(goals) || k.t.Failed()
	})
	return providers
}

func (k *talk) end() {
	k.mu.Lock()
	k.ended = true
	k.mu.Unlock()
	k.callers.Wait()
}

func TestKillingAMemberFailsNoCallAndMovesOnlyItsConversations(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t, 4)
	sluice := proc.Serve(t, proc.Env{"SLUICE_POLICY": r.policy("[p0, p1, p2, p3]")})
	talk := startTalk(t, sluice.Caller(), 24)
	before := talk.next()
	r.members[0].Kill()
	talk.next()
	proc.Await(t, "the status to name the member", func() bool {
		turn(t, sluice.Caller(), rand.Int()) // new work, in case too few calls have failed there
		health := sluice.Operator().Get(t.Context(), "/admin/v1/status").Field("[health.level,health.title,models.#,models.0.breaker]")
		return health == `["warning","Member “p0” of model “m” is down",1,"`+string(status.Closed)+`"]`
	})
	talk.end()

	if !slices.Contains(before, "p0") {
		t.Fatalf("no conversation was at the member: %v", before)
	}
	for i, route := range talk.routes {
		stays := 1
		if before[i] == "p0" {
			stays = 2
		}
		if got := slices.Compact(route); len(got) != stays {
			t.Errorf("conversation %d went to %v", i, got)
		}
	}
	metrics := string(sluice.Operator().Get(t.Context(), "/metrics").Body)
	for _, want := range []string{`sluice_breaker_state{model="m"} 0`, `sluice_member_breaker_state{member="p0",model="m"} 2`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	for _, counted := range []string{`sluice_member_spills_total{member="p0",model="m"} `, `sluice_member_tokens_total{kind="cached_input",member="p1",model="m"} `} {
		if !strings.Contains(metrics, counted) || strings.Contains(metrics, counted+"0\n") {
			t.Errorf("the metrics count no %s", counted)
		}
	}
}

func TestMembersComeAndGoUnderLoad(t *testing.T) {
	t.Parallel()
	r, server := newPoolRig(t, 4), proc.StartNATS(t)
	// Each has a file of its own, so that either can be the first with a new policy.
	front := proc.Serve(t, proc.Env{"SLUICE_POLICY": r.policy("p0"), "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": "ingress,dispatcher"})
	worker := proc.Serve(t, proc.Env{"SLUICE_POLICY": r.policy("p0"), "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": "worker"})
	talk := startTalk(t, front.Caller(), 12)
	defer talk.end()
	talk.next()
	wantOnly := func(pool string) {
		t.Helper()
		if got := talk.next(); slices.ContainsFunc(got, func(provider string) bool { return !strings.Contains(pool, provider) }) {
			t.Errorf("with %s in use, the answers came from %v", pool, got)
		}
	}
	processes := []*proc.Sluice{front, worker}
	for _, pool := range []string{"[p1, p2]", "[p2, p3, p0]", "[p1]", "[p0, p3]"} {
		for _, process := range processes {
			const reloaded = "policy reloaded"
			before := strings.Count(process.Log(), reloaded)
			must(t, os.Rename(r.policy(pool), process.Env["SLUICE_POLICY"]))
			process.Signal(syscall.SIGHUP)
			proc.Await(t, "a reload", func() bool { return strings.Count(process.Log(), reloaded) > before })
		}
		slices.Reverse(processes)
		wantOnly(pool)
	}

	operator := adminOf(t, front)
	for pause, left := range map[work.Selector]string{{Provider: "p0"}: "p3", {Model: "m", Provider: "p3"}: "p0"} {
		_, err := operator.Pause(t.Context(), admin.Pause{Selector: pause})
		must(t, err)
		wantOnly(left)
		_, err = operator.Resume(t.Context(), pause)
		must(t, err)
	}
	for _, body := range []string{`{"provider":"p9"}`, `{"model":"m","provider":"p1"}`, `{"provider":"p0","cancel":true}`, `{"provider":"p0","user":"u"}`} {
		reply := front.Operator().With("Content-Type", "application/json").Do(t.Context(), http.MethodPost, "/admin/v1/pause", body)
		if reply.Status != http.StatusBadRequest {
			t.Errorf("a pause of %s got %v", body, reply)
		}
	}
}

func TestConversationsStayThroughATakeoverAndARestart(t *testing.T) {
	t.Parallel()
	const conversations = 30
	r, server := newPoolRig(t, 3), proc.StartNATS(t)
	policy := r.policy("[p0, p1, p2]")
	serve := func(roles string) *proc.Sluice {
		return proc.Serve(t, proc.Env{"SLUICE_POLICY": policy, "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": roles})
	}
	active := serve("dispatcher")
	active.AwaitLog(nowActive)
	standby, caller := serve("dispatcher"), serve("ingress,worker").Caller()
	// The order differs each time, so that going by load alone would not give the same members.
	where := func(stride int) map[int]string {
		homes := map[int]string{}
		for i := range conversations {
			homes[i*stride%conversations] = turn(t, caller, i*stride%conversations)
		}
		return homes
	}
	first := where(1)
	if used := slices.Compact(slices.Sorted(maps.Values(first))); len(used) != 3 {
		t.Fatalf("only %v were used", used)
	}
	js := proc.JetStream(t, server.URL)
	proc.Await(t, "the homes to be stored", func() bool { return storedHomes(t, js) >= conversations })

	active.Kill()
	standby.AwaitLog(nowActive)
	if got := where(11); !maps.Equal(got, first) {
		t.Errorf("after a takeover: %v\nbefore: %v", got, first)
	}
	standby.Term()
	active.Restart()
	if got := where(17); !maps.Equal(got, first) {
		t.Errorf("after a restart: %v\nbefore: %v", got, first)
	}

	must(t, js.DeleteStream(t.Context(), homesStream))
	turn(t, caller, conversations)
	proc.Await(t, "homes to be stored again", func() bool {
		turn(t, caller, rand.Int())
		return storedHomes(t, js) > 0
	})
}

func TestNoHomesAreStoredWithoutAPool(t *testing.T) {
	t.Parallel()
	sluice := proc.Serve(t, proc.Env{"SLUICE_POLICY": newPoolRig(t, 1).policy("p0")})
	turn(t, sluice.Caller(), 0)
	if _, err := proc.JetStream(t, sluice.NATSURL).Stream(t.Context(), homesStream); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for the stream gave %v", err)
	}
}

const homesStream = "SLUICE_HOMES"

func storedHomes(t *testing.T, js jetstream.JetStream) (homes int) {
	stream, err := js.Stream(t.Context(), homesStream)
	for seq := uint64(1); err == nil; seq++ {
		var msg *jetstream.RawStreamMsg
		msg, err = stream.GetMsg(t.Context(), seq)
		if err == nil {
			homes += bytes.Count(msg.Data, []byte(`"conversation"`))
		}
	}
	return homes
}
