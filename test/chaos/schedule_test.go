package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/test/proc"
)

type action string

const (
	kill   action = "kill"
	freeze action = "freeze"
	term   action = "term"
)

// The targets are the roles, of which "dispatcher" is the active one, and these.
const (
	standby     = "standby"
	jobLeader   = "leader of SLUICE_JOBS"
	spendLeader = "leader of SLUICE_SPEND"
	leaseLeader = "leader of KV_SLUICE_LEASE"
	anyNode     = "NATS node"
)

type fault struct {
	action     action
	target     string
	pick       int // chooses among the processes that have the role
	afterCalls int
	lasts      time.Duration
}

func newFault(random *rand.Rand, a action, target string, longest time.Duration) fault {
	return fault{a, target, random.IntN(6), 5 + random.IntN(40), time.Duration(random.Int64N(int64(longest))).Round(time.Millisecond)}
}

// fullSchedule has every action on every target. Some are over before anyone notices, and some outlast every timeout.
func fullSchedule(random *rand.Rand) (faults []fault) {
	for _, target := range []string{"ingress", "worker", "dispatcher", standby, jobLeader, spendLeader, leaseLeader, anyNode} {
		for _, a := range []action{kill, freeze, term} {
			faults = append(faults, newFault(random, a, target, 10*time.Second))
		}
	}
	return shuffled(random, faults)
}

func shortSchedule(random *rand.Rand) (faults []fault) {
	for _, target := range []string{"ingress", "worker", "dispatcher", jobLeader} {
		faults = append(faults, newFault(random, kill, target, time.Second))
	}
	return shuffled(random, append(faults, newFault(random, freeze, "worker", 2*time.Second)))
}

func shuffled(random *rand.Rand, faults []fault) []fault {
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// An outage lasts from a fault until its process serves again.
type outage struct {
	fault

	from, to time.Time
}

func (f fault) String() string { return fmt.Sprintf("%s %s for %s", f.action, f.target, f.lasts) }

func (s *system) inject(f fault) outage {
	victim := s.find(f)
	o := outage{fault: f, from: time.Now()}
	s.t.Logf("%s %v (%s)", o.from.Format("15:04:05.000"), f, victim.Name)
	switch f.action {
	case kill:
		victim.Kill()
	case freeze:
		victim.Freeze()
	case term:
		victim.Term()
	}
	time.Sleep(f.lasts)
	if f.action == freeze {
		victim.Thaw()
	} else {
		victim.Restart()
	}
	o.to = time.Now()
	return o
}

func (s *system) find(f fault) *proc.Process {
	switch f.target {
	case "dispatcher":
		return s.roles["dispatcher"][s.activeDispatcher()].Process
	case standby:
		return s.roles["dispatcher"][1-s.activeDispatcher()].Process
	case jobLeader, spendLeader, leaseLeader:
		return s.cluster.Leader(s.t, f.target[len("leader of "):]).Process
	case anyNode:
		s.cluster.Leader(s.t, "SLUICE_JOBS") // the last node to be struck has caught up
		return s.cluster[f.pick%3].Process
	default:
		return s.roles[f.target][f.pick%2].Process
	}
}

func (s *system) activeDispatcher() (index int) {
	proc.Await(s.t, "an active dispatcher", func() bool {
		index = slices.IndexFunc(s.roles["dispatcher"], func(d *proc.Sluice) bool { return d.Active(s.t.Context()) })
		return index >= 0
	})
	return index
}
