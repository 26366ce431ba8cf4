package bounds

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

// fill reserves seats of 10 bytes until one is refused. With no user, each is for a new one.
func fill(b *Bounds, p *policy.Policy, key *policy.Key, user string) (seats []*Seat) {
	for len(seats) < 10_000 {
		owner := work.Owner{Key: key.Name, User: user}
		if user == "" {
			owner.User = strconv.Itoa(b.Jobs())
		}
		seat, problem := b.Reserve(p, key, owner, 10)
		if problem != nil {
			break
		}
		seats = append(seats, seat)
	}
	return seats
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func TestRoomIsKeptFromTheHeaviest(t *testing.T) {
	p := twoKeys(policy.Queue{MaxJobs: 100})

	var b Bounds
	wantCount(t, "one user's flood", len(fill(&b, p, guests, "bot")), 90)
	wantCount(t, "newcomers of its key, until a dispatcher names the flooder", len(fill(&b, p, guests, "")), 5)

	b = Bounds{}
	wantCount(t, "a flood of new ids", len(fill(&b, p, guests, "")), 95)
	wantCount(t, "another key", len(fill(&b, p, customers, "")), 5)
}

func TestDispatchersCountsNameTheHeaviest(t *testing.T) {
	p := twoKeys(policy.Queue{MaxJobs: 100})
	var b Bounds
	b.SetLoad(status.QueueCounts{Jobs: 90, Keys: map[string]status.KeyCounts{"guests": {Jobs: 90, Users: 2}}, Heaviest: []status.OwnerCount{{Owner: bot, Jobs: 89}}})
	wantCount(t, "the flooder", len(fill(&b, p, guests, "bot")), 0)
	wantCount(t, "newcomers of its key", len(fill(&b, p, guests, "")), 10)
}

func TestJobIsCountedOnce(t *testing.T) {
	var b Bounds
	seats := fill(&b, twoKeys(policy.Queue{MaxJobs: 100}), guests, "")[:3]
	before := b.Jobs()
	b.Stored(seats[0], 1)
	b.SetLoad(status.QueueCounts{Seq: 2, Jobs: 2})
	b.Stored(seats[1], 2) // the dispatcher heard of it first
	wantCount(t, "once the dispatcher has two", b.Jobs(), before)
	b.Leave(seats[0])
	wantCount(t, "after leaving a seat that the dispatcher counts", b.Jobs(), before)
	b.Leave(seats[2])
	wantCount(t, "after leaving one that was never stored", b.Jobs(), before-1)
}

func TestWithNoDispatcherRecordsCountAsJobs(t *testing.T) {
	var b Bounds
	seat, _ := b.Reserve(twoKeys(policy.Queue{}), guests, bot, 10)
	b.Stored(seat, 7)
	b.SetSize(store.Size{Records: 7, LastSeq: 7}, b.Admitted(), false)
	wantCount(t, "ours and other processes'", b.Jobs(), 7)
	b.SetLoad(status.QueueCounts{Seq: 7, Jobs: 2})
	wantCount(t, "once a dispatcher has counted", b.Jobs(), 2)
}

func TestBytesAreCountedOnce(t *testing.T) {
	p := &policy.Policy{Queue: policy.Queue{MaxBytes: 100}}
	var b Bounds
	seats := fill(&b, p, guests, "")
	wantCount(t, "seats", len(seats), 10)
	for i, seat := range seats[:4] {
		b.Stored(seat, uint64(i+1))
	}
	b.SetSize(store.Size{Bytes: 40}, b.Admitted(), true)
	wantCount(t, "room while six are on their way", len(fill(&b, p, guests, "")), 0)
	for _, seat := range seats {
		b.Leave(seat)
	}
	wantCount(t, "what is remembered of owners", len(b.byUser)+len(b.byKey), 0)
	wantCount(t, "room beside the four stored", len(fill(&b, p, guests, "")), 6)
}

func TestShortBytesAreKeptFromTheLargeNotTheMany(t *testing.T) {
	p := twoKeys(policy.Queue{MaxBytes: 1_000_000})
	var b Bounds
	admit := func(key *policy.Key, bytes int64, most int) (admitted int) {
		for ; admitted < most; admitted++ {
			if _, problem := b.Reserve(p, key, work.Owner{Key: key.Name, User: "u"}, bytes); problem != nil {
				break
			}
		}
		return admitted
	}
	wantCount(t, "small jobs", admit(customers, 10, 1000), 1000)
	wantCount(t, "large jobs", admit(guests, 10_000, 1000), 88)
	wantCount(t, "small jobs after them", admit(customers, 10, 2000), 2000)
}
