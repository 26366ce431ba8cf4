package requestlog

import (
	"encoding/binary"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A segment indexes a run of batches: for each term, which of them may have an entry with it.
// It is searched as it is stored, so a search keeps nothing in memory and is as quick just after a restart.
type segment struct {
	first, last      uint64    // the sequences of its batches
	lastStored       time.Time // when the last was stored, which tells it from another with the same sequence
	earliest, latest time.Time // of its entries' At
	// postings are sorted, and take four bytes each: a term's hash in the high bits, and a batch's place in the low ones.
	postings []byte
}

const (
	placeBits    = 10
	placeMask    = 1<<placeBits - 1
	postingBytes = 4
	// A segment is complete at either of these. The second keeps false matches under 1% of segments.
	maxSegmentBatches  = 1 << placeBits
	maxSegmentPostings = 1 << 15
)

// A term is the hash of something that entries can be found by. Its low placeBits are zero.
type term uint32

// The kinds of term. They go into stored hashes, and so are fixed.
const (
	idTerm     = 1
	keyTerm    = 2
	userTerm   = 3
	modelTerm  = 4
	statusTerm = 5
)

func termOf(kind uint64, value string) term {
	const spread = 0x9e3779b97f4a7c15
	return term((xxhash.Sum64String(value)+kind*spread)>>32) &^ placeMask
}

// eachTerm visits all that an entry can be found by.
func (e *Entry) eachTerm(visit func(kind uint64, value string)) {
	visit(idTerm, e.ID)
	visit(idTerm, e.Attempt.RequestID)
	if e.isEnding() {
		visit(keyTerm, e.Key)
		visit(userTerm, e.User)
		visit(modelTerm, e.Model)
		visit(modelTerm, e.Attempt.Model)
		visit(statusTerm, string(e.Status))
		visit(statusTerm, string(e.Code))
		visit(statusTerm, statusText(e.HTTPStatus))
	}
}

func statusText(status int) string {
	const usual = 200
	if status == usual { // saves an allocation
		return "200"
	}
	return strconv.Itoa(status)
}

// places returns which of the segment's batches may have a term.
func (s *segment) places(t term) (places []uint64) {
	at := func(i int) uint32 { return binary.LittleEndian.Uint32(s.postings[i*postingBytes:]) }
	count := len(s.postings) / postingBytes
	for i := sort.Search(count, func(i int) bool { return at(i) >= uint32(t) }); i < count && term(at(i)&^placeMask) == t; i++ {
		places = append(places, uint64(at(i)&placeMask))
	}
	return places
}

// candidates returns the batches, newest first, that may have some term of each of the lists.
func (s *segment) candidates(lists [][]term) []uint64 {
	var met [maxSegmentBatches]int
	for i, terms := range lists {
		for _, t := range terms {
			for _, place := range s.places(t) {
				if met[place] == i {
					met[place]++
				}
			}
		}
	}
	return slices.DeleteFunc(descending(s.last, s.first), func(seq uint64) bool { return met[seq-s.first] < len(lists) })
}

func (s *segment) fields(c *codec) {
	number(c, &s.first)
	number(c, &s.last)
	instant(c, &s.lastStored)
	instant(c, &s.earliest)
	instant(c, &s.latest)
}

// maxSegmentHead is more than a segment's fields take.
const maxSegmentHead = 64

// decodeSegment reports false for one that is damaged.
func decodeSegment(data []byte) (s segment, ok bool) {
	head := data[:min(len(data), maxSegmentHead)]
	c := codec{bytes: head, text: string(head), reading: true}
	s.fields(&c)
	s.postings = data[len(head)-len(c.bytes):]
	return s, s.first > 0 && s.last-s.first < maxSegmentBatches
}

// A segmentBuilder takes batches in order.
type segmentBuilder struct {
	segment

	gathered []uint32
}

// fits reports whether the batch of a sequence can join the segment.
func (b *segmentBuilder) fits(seq uint64) bool {
	return b.first == 0 || seq-b.first < maxSegmentBatches && len(b.gathered) < maxSegmentPostings
}

func (b *segmentBuilder) add(seq uint64, stored time.Time, entries []Entry) {
	if b.first == 0 {
		b.first = seq
	}
	b.last, b.lastStored = seq, stored
	var recent [256]term // leaves out most repeats, which saves sorting them
	for i := range entries {
		e := &entries[i]
		if b.earliest.IsZero() || e.At.Before(b.earliest) {
			b.earliest = e.At
		}
		if e.At.After(b.latest) {
			b.latest = e.At
		}
		e.eachTerm(func(kind uint64, value string) {
			t := termOf(kind, value)
			if seen := &recent[t>>24]; value != "" && (*seen != t || t == 0) {
				*seen, b.gathered = t, append(b.gathered, uint32(t)|uint32(seq-b.first))
			}
		})
	}
}

func (b *segmentBuilder) encode() []byte {
	slices.Sort(b.gathered)
	c := codec{bytes: make([]byte, 0, maxSegmentHead+len(b.gathered)*postingBytes)}
	b.fields(&c)
	for _, posting := range slices.Compact(slices.Clone(b.gathered)) {
		c.bytes = binary.LittleEndian.AppendUint32(c.bytes, posting)
	}
	return c.bytes
}
