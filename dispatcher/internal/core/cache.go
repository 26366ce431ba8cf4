package core

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/work"
)

const (
	// cacheLifetime is how long a provider is taken to keep a prompt that is not used.
	cacheLifetime = 5 * time.Minute
	// minFreshShare is reserved even after a run of cache hits, which may end at any time.
	minFreshShare = 0.01
	maxCacheUsers = 10_000
)

// cacheForecast tells what share of a call's input will be fresh, and not read from the provider's cache.
// It goes by the same owner's latest calls, so that an agent's hits do not speak for a batch that has none.
type cacheForecast struct {
	users map[cacheUser]freshShare
	// first is the mean share of calls whose owner had no recent one: of those without cache marks, and with.
	first [2]mean
}

type cacheUser struct {
	work.Owner

	marksCache bool
}

// cacheUserOf goes by the caller's own marks: those that a translation adds do not say that a prompt will come again.
func cacheUserOf(j *job) cacheUser { return cacheUser{j.user.Owner, j.size().MarksCache} }

type freshShare struct {
	share float64
	at    moment
}

func (f *cacheForecast) firstCalls(u cacheUser) *mean {
	if u.marksCache {
		return &f.first[1]
	}
	return &f.first[0]
}

func (f *cacheForecast) freshShare(now moment, u cacheUser) float64 {
	if last, ok := f.users[u]; ok && now-last.at < cacheLifetime {
		return last.share
	}
	return f.firstCalls(u).or(1)
}

func (f *cacheForecast) learn(now moment, u cacheUser, used work.Usage) {
	if used.Input == 0 || used.Estimated {
		return
	}
	share := float64(used.Input-used.Cached) / float64(used.Input)
	if last, ok := f.users[u]; ok && now-last.at < cacheLifetime {
		share = (share + last.share) / 2
	} else {
		f.firstCalls(u).add(share)
		f.makeRoom(now)
	}
	f.users[u] = freshShare{share, now}
}

func (f *cacheForecast) makeRoom(now moment) {
	if len(f.users) >= maxCacheUsers {
		maps.DeleteFunc(f.users, func(_ cacheUser, last freshShare) bool { return now-last.at >= cacheLifetime })
		if len(f.users) > maxCacheUsers/2 { // or the next owner would have to look through them all again
			f.users = nil
		}
	}
	if f.users == nil {
		f.users = map[cacheUser]freshShare{}
	}
}
