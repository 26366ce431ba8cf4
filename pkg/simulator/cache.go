package simulator

import (
	"cmp"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	blockTokens          = 64
	blockBytes           = 4 * blockTokens
	defaultCacheLifetime = 5 * time.Minute
)

var hourMark = regexp.MustCompile(`"ttl"\s*:\s*"1h"`)

// A prefixCache remembers prompts in blocks. A block's hash covers all that comes before it, so only a prefix can match.
type prefixCache struct {
	seed     maphash.Seed
	lifetime time.Duration
	lastUse  *simplelru.LRU[uint64, time.Time]
}

// newPrefixCache returns nil for a size below one block.
func newPrefixCache(config Config) *prefixCache {
	lastUse, err := simplelru.NewLRU[uint64, time.Time](config.CacheTokens/blockTokens, nil)
	if err != nil {
		return nil
	}
	return &prefixCache{maphash.MakeSeed(), cmp.Or(config.CacheLifetime, defaultCacheLifetime), lastUse}
}

// blocksOf returns the hashes of a prompt's whole blocks, or none if the call is not cached. It needs no lock.
func (c *prefixCache) blocksOf(req *request, api dialect) (blocks []uint64) {
	if _, generates := api.(streamer); c == nil || !generates {
		return nil
	}
	prompt := req.tools.Raw + req.system + req.prompt.Raw
	if _, onRequest := api.(messages); onRequest && !req.marksCache && !strings.Contains(prompt, `"cache_control"`) {
		return nil
	}
	req.cachesForAnHour = req.cachesForAnHour || hourMark.MatchString(prompt)
	var hash maphash.Hash
	hash.SetSeed(c.seed)
	hash.WriteString(req.model)
	for ; len(prompt) >= blockBytes; prompt = prompt[blockBytes:] {
		hash.WriteString(prompt[:blockBytes])
		blocks = append(blocks, hash.Sum64())
	}
	return blocks
}

// use stores a call's blocks, and notes in its answer how much of its input was there already, and how much is new.
func (c *prefixCache) use(now time.Time, blocks []uint64, a *answer) {
	found := 0
	for ; found < len(blocks); found++ {
		if at, ok := c.lastUse.Peek(blocks[found]); !ok || now.Sub(at) >= c.lifetime {
			break
		}
	}
	for _, block := range slices.Backward(blocks) { // so that a full cache drops a prompt's end before its start
		c.lastUse.Add(block, now)
	}
	a.cachedTokens = min(found*blockTokens, a.inputTokens)
	a.writtenTokens = min(len(blocks)*blockTokens, a.inputTokens) - a.cachedTokens
}
