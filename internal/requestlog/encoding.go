package requestlog

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
)

// A batch is stored as its entries, each after its length, compressed with S2. An entry is its fields in a fixed order:
// a number as a varint, and a text after its length. JSON would cost several times as much, on every call and in every search.

// maxDecodedBatch is far above any batch that is written, and keeps a damaged one from claiming all memory.
const maxDecodedBatch = 4 << 20

var errDamaged = errors.New("a batch of the request log is damaged")

// fields writes or reads an entry. A field may be added at the end: an older reader ignores it, and an older entry reads as zero.
func (e *Entry) fields(c *codec) {
	text(c, &e.ID)
	instant(c, &e.At)
	instant(c, &e.Created)
	text(c, &e.Key)
	text(c, &e.User)
	text(c, &e.Tier)
	text(c, &e.Model)
	text(c, &e.Endpoint)
	flag(c, &e.Async)
	flag(c, &e.Stream)
	flag(c, &e.Background)
	text(c, &e.TraceID)
	text(c, &e.Status)
	number(c, &e.HTTPStatus)
	text(c, &e.Code)
	text(c, &e.Cause)
	number(c, &e.Count)
	number(c, &e.WaitedFor)

	a := &e.Attempt
	number(c, &a.Number)
	text(c, &a.Model)
	text(c, &a.Provider)
	text(c, &a.Verdict)
	number(c, &a.Status)
	text(c, &a.Error)
	text(c, &a.RequestID)
	number(c, &a.ID.Epoch)
	number(c, &a.ID.N)
	instant(c, &a.Started)
	number(c, &a.Took)
	number(c, &a.FirstToken)
	number(c, &a.Usage.Input)
	number(c, &a.Usage.Cached)
	number(c, &a.Usage.CacheWrite)
	number(c, &a.Usage.Output)
	number(c, &a.Usage.Reasoning)
	flag(c, &a.Usage.Estimated)
	number(c, &a.Cost)
	number(c, &e.Cost)
	number(c, &e.Waited)
}

// A codec appends fields to its bytes, or reads them from there. One list of fields so serves both ways.
type codec struct {
	bytes   []byte
	reading bool
	text    string // while reading, a copy of bytes, which the texts that are read share
}

func (c *codec) skip(n int) { c.bytes, c.text = c.bytes[n:], c.text[n:] }

func number[N ~int | ~int64 | ~uint16 | ~uint64](c *codec, n *N) {
	if !c.reading {
		c.bytes = binary.AppendUvarint(c.bytes, uint64(*n))
		return
	}
	value, size := binary.Uvarint(c.bytes)
	*n = N(value)
	c.skip(max(0, size))
}

func text[S ~string](c *codec, s *S) {
	length := uint64(len(*s))
	number(c, &length)
	if !c.reading {
		c.bytes = append(c.bytes, *s...)
		return
	}
	*s = S(c.text[:min(length, uint64(len(c.text)))])
	c.skip(len(*s))
}

func flag(c *codec, b *bool) {
	n := 0
	if *b {
		n = 1
	}
	number(c, &n)
	*b = n != 0
}

func instant(c *codec, t *time.Time) {
	var micros int64
	if !c.reading && !t.IsZero() {
		micros = t.UnixMicro()
	}
	number(c, &micros)
	if c.reading && micros != 0 {
		*t = time.UnixMicro(micros)
	}
}

func appendEntry(batch []byte, e *Entry) []byte {
	const lengthBytes = 4
	c := codec{bytes: append(batch, make([]byte, lengthBytes)...)}
	e.fields(&c)
	binary.LittleEndian.PutUint32(c.bytes[len(batch):], uint32(len(c.bytes)-len(batch)-lengthBytes))
	return c.bytes
}

// decodeBatch returns a stored batch's entries, in a slice that it may reuse. Their texts keep the whole batch in memory.
func decodeBatch(stored []byte, reuse []Entry) ([]Entry, error) {
	const lengthBytes = 4
	if size, err := s2.DecodedLen(stored); err != nil || size > maxDecodedBatch {
		return nil, errDamaged
	}
	data, err := s2.Decode(nil, stored)
	if err != nil {
		return nil, errDamaged
	}
	entries, rest := slices.Delete(reuse, 0, len(reuse)), codec{bytes: data, text: string(data)}
	for len(rest.bytes) >= lengthBytes {
		length := int(binary.LittleEndian.Uint32(rest.bytes))
		rest.skip(lengthBytes)
		if length > len(rest.bytes) {
			return nil, errDamaged
		}
		entries = append(entries, Entry{})
		entries[len(entries)-1].fields(&codec{bytes: rest.bytes[:length], text: rest.text[:length], reading: true})
		rest.skip(length)
	}
	return entries, nil
}
