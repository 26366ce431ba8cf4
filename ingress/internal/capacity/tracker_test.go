package capacity

import (
	"strconv"
	"testing"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

var (
	guests, customers = &policy.Key{Name: "guests", NamesUsers: true}, &policy.Key{Name: "customers", NamesUsers: true}
	bot               = work.Owner{Key: "guests", User: "bot"}
)

func twoKeys(queue policy.Queue) *policy.Policy {
	return &policy.Policy{Queue: queue, Keys: map[string]*policy.Key{"guests": guests, "customers": customers}}
}

// fill reserves reservations of 10 bytes until one is refused. With no user, each is for a new one.
func fill(tr *Tracker, p *policy.Policy, key *policy.Key, user string) (reservations []*Reservation) {
	for len(reservations) < 10_000 {
		owner := work.Owner{Key: key.Name, User: user}
		if user == "" {
			owner.User = strconv.Itoa(tr.Jobs())
		}
		reservation, problem := tr.Reserve(p, key, &work.Job{Owner: owner}, 10)
		if problem != nil {
			break
		}
		reservations = append(reservations, reservation)
	}
	return reservations
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func TestCapacityIsKeptFromTheHeaviest(t *testing.T) {
	p := twoKeys(policy.Queue{MaxJobs: 100})

	var tr Tracker
	wantCount(t, "one user's flood", len(fill(&tr, p, guests, "bot")), 90)
	wantCount(t, "newcomers of its key, until a dispatcher names the flooder", len(fill(&tr, p, guests, "")), 5)

	tr = Tracker{}
	wantCount(t, "a flood of new ids", len(fill(&tr, p, guests, "")), 95)
	wantCount(t, "another key", len(fill(&tr, p, customers, "")), 5)
}

func TestDispatchersCountsNameTheHeaviest(t *testing.T) {
	p := twoKeys(policy.Queue{MaxJobs: 100})
	var tr Tracker
	tr.SetCounts(status.QueueCounts{Jobs: 90, Keys: map[string]status.KeyCounts{"guests": {Jobs: 90, Users: 2}}, Heaviest: []status.OwnerCount{{Owner: bot, Jobs: 89}}})
	wantCount(t, "the flooder", len(fill(&tr, p, guests, "bot")), 0)
	wantCount(t, "newcomers of its key", len(fill(&tr, p, guests, "")), 10)
}

func TestJobIsCountedOnce(t *testing.T) {
	var tr Tracker
	reservations := fill(&tr, twoKeys(policy.Queue{MaxJobs: 100}), guests, "")[:3]
	before := tr.Jobs()
	tr.Stored(reservations[0], 1)
	tr.SetCounts(status.QueueCounts{Seq: 2, Jobs: 2})
	tr.Stored(reservations[1], 2) // the dispatcher heard of it first
	wantCount(t, "once the dispatcher has two", tr.Jobs(), before)
	tr.Release(reservations[0])
	wantCount(t, "after releasing a reservation that the dispatcher counts", tr.Jobs(), before)
	tr.Release(reservations[2])
	wantCount(t, "after releasing one that was never stored", tr.Jobs(), before-1)
}

func TestWithNoDispatcherRecordsCountAsJobs(t *testing.T) {
	var tr Tracker
	reservation, _ := tr.Reserve(twoKeys(policy.Queue{}), guests, &work.Job{Owner: bot}, 10)
	tr.Stored(reservation, 7)
	tr.SetSize(store.Size{Records: 7, LastSeq: 7}, tr.StoredBytes(), false)
	wantCount(t, "ours and other processes'", tr.Jobs(), 7)
	tr.SetCounts(status.QueueCounts{Seq: 7, Jobs: 2})
	wantCount(t, "once a dispatcher has counted", tr.Jobs(), 2)
}

func TestBytesAreCountedOnce(t *testing.T) {
	p := &policy.Policy{Queue: policy.Queue{MaxBytes: 100}}
	var tr Tracker
	reservations := fill(&tr, p, guests, "")
	wantCount(t, "reservations", len(reservations), 10)
	for i, reservation := range reservations[:4] {
		tr.Stored(reservation, uint64(i+1))
	}
	tr.SetSize(store.Size{Bytes: 40}, tr.StoredBytes(), true)
	wantCount(t, "capacity while six are on their way", len(fill(&tr, p, guests, "")), 0)
	for _, reservation := range reservations {
		tr.Release(reservation)
	}
	wantCount(t, "what is remembered of owners", len(tr.byUser)+len(tr.byKey), 0)
	wantCount(t, "capacity beside the four stored", len(fill(&tr, p, guests, "")), 6)
}

func TestScarceBytesAreKeptFromTheLargeNotTheMany(t *testing.T) {
	p := twoKeys(policy.Queue{MaxBytes: 1_000_000})
	var tr Tracker
	admit := func(key *policy.Key, bytes int64, limit int) (admitted int) {
		for ; admitted < limit; admitted++ {
			if _, problem := tr.Reserve(p, key, &work.Job{Owner: work.Owner{Key: key.Name, User: "u"}}, bytes); problem != nil {
				break
			}
		}
		return admitted
	}
	wantCount(t, "small jobs", admit(customers, 10, 1000), 1000)
	wantCount(t, "large jobs", admit(guests, 10_000, 1000), 88)
	wantCount(t, "small jobs after them", admit(customers, 10, 2000), 2000)
}

func TestJobsThatGiveWayDoNotShutOutTheOthers(t *testing.T) {
	fillWith := func(tr *Tracker, p *policy.Policy, key *policy.Key) (counts [3]int) {
		owner := work.Owner{Key: key.Name, User: "u"}
		for i, job := range []work.Job{{Owner: owner, Async: true, Background: true}, {Owner: owner, Async: true}, {Owner: owner}} {
			for _, problem := tr.Reserve(p, key, &job, 10); problem == nil; _, problem = tr.Reserve(p, key, &job, 10) {
				counts[i]++
			}
		}
		return counts
	}
	for name, c := range map[string]struct {
		queue     policy.Queue
		maxQueued int
		want      [3]int
	}{
		"max_queued": {policy.Queue{}, 20, [3]int{20, 20, 20}},
		"max_jobs":   {policy.Queue{MaxJobs: 1000}, 0, [3]int{800, 180, 18}},
	} {
		if got := fillWith(&Tracker{}, twoKeys(c.queue), &policy.Key{Name: "guests", MaxQueued: c.maxQueued}); got != c.want {
			t.Errorf("%s: background, async and waiting jobs: got %v, want %v", name, got, c.want)
		}
	}
}
