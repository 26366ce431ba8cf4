package translate

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/translate/rawjson"
	"github.com/sluice/sluice/internal/work"
)

// An answer is a provider's answer in the neutral form: a series of blocks, and why it stopped.
//
// A reader tells it each step as it comes, in whatever order the provider likes. The answer passes the steps on to
// a writer in the order that clients demand: one block is open at a time, and the rest wait their turn.
type answer struct {
	reply *Reply
	live  answerWriter // nil if the answer is to be written whole

	id      text // the gateway's own: some servers give all their answers the same
	model   text
	created int64
	begun   bool

	blocks []*block
	head   int  // the block that is open; all before it are closed
	blank  text // white space that gets a block only if text follows, since Anthropic would refuse it in the next turn
	size   int
	ids    callIDs

	calls        int
	stop         stopReason
	stopSequence text
	used         work.Usage
}

type stopReason int

const (
	stopEnd stopReason = iota
	stopSequence
	stopToolUse
	stopLength
	stopFiltered
)

type blockKind int

const (
	blockText blockKind = iota
	blockRefusal
	blockReasoning
	blockCall
)

type block struct {
	kind    blockKind
	index   int64
	content strings.Builder // escaped: the text, the reasoning or the arguments

	opened bool // the writer has been told of it
	ended  bool // the provider will add nothing to it
	closed bool

	seal seal // of reasoning

	// Of a call.
	id       text
	tool     *callable
	freeText bool            // the provider sends the input of a custom tool, and not JSON
	raw      strings.Builder // the arguments as the provider sends them, if the caller gets another form
	input    *inputExtractor // nil unless the provider sends JSON and the caller gets free text
}

func (b *block) text() text { return text(b.content.String()) }

const (
	// blockOverhead is what a block counts for in an answer's size, besides its content.
	blockOverhead = 256
	// maxBlank is how much white space is held back. A model that gives more is stuck, and its caller should see that.
	maxBlank = 256
)

func newAnswer(p *Reply) *answer {
	return &answer{reply: p, id: text(rand.Text()), ids: callIDs{rule: portableIDs}}
}

// begin takes what the provider says of the answer as a whole. Only the first call counts.
func (a *answer) begin(model text, created int64) {
	if a.begun {
		return
	}
	a.begun, a.model, a.created = true, cmp.Or(model, rawjson.Escape(a.reply.target.Model)), cmp.Or(created, time.Now().Unix())
	if a.live != nil {
		a.live.begin()
	}
}

// say takes a piece of text, or of a refusal.
func (a *answer) say(kind blockKind, piece text) {
	b := a.growing(kind)
	if b == nil && piece.IsBlank() && len(a.blank) < maxBlank {
		a.blank += piece
		return
	}
	if b == nil {
		b = a.push(&block{kind: kind})
		piece, a.blank = a.blank+piece, ""
	}
	a.add(b, piece)
}

// think takes a piece of reasoning. The form says how it can go back to the provider, if no signature follows.
func (a *answer) think(form sealForm, piece text) {
	if piece == "" || a.reply.caller.hidesReasoning {
		return
	}
	b := a.growing(blockReasoning)
	if b == nil {
		b = a.push(&block{kind: blockReasoning, seal: seal{issuer: a.reply.issuer, form: form}})
	}
	a.add(b, piece)
}

// sign ends a block of reasoning with what the provider needs to take it back. There may have been no text.
func (a *answer) sign(form sealForm, payload text) {
	b := a.growing(blockReasoning)
	if b == nil {
		if a.reply.caller.hidesReasoning || !a.reply.caller.needsSignatures {
			return
		}
		b = a.push(&block{kind: blockReasoning})
	}
	b.seal, b.ended = seal{a.reply.issuer, form, payload}, true
	a.size += len(payload)
}

// thought returns the text so far of the reasoning that sign would end.
func (a *answer) thought() text {
	if b := a.growing(blockReasoning); b != nil {
		return b.text()
	}
	return ""
}

// growing returns the last block, if it is of a kind and can take more.
func (a *answer) growing(kind blockKind) *block {
	if last := len(a.blocks) - 1; last >= 0 && a.blocks[last].kind == kind && !a.blocks[last].ended {
		return a.blocks[last]
	}
	return nil
}

func (a *answer) push(b *block) *block {
	a.begin("", 0)
	b.index = int64(len(a.blocks))
	a.blocks = append(a.blocks, b)
	a.size += blockOverhead + len(b.id)
	a.advance()
	return b
}

func (a *answer) add(b *block, piece text) {
	if piece == "" || b.closed {
		return
	}
	b.content.WriteString(string(piece))
	a.size += len(piece)
	if b.opened && a.live != nil {
		a.live.add(b, piece)
	}
}

// advance opens the blocks whose turn has come. The last one stays open, since how it ends depends on why the answer stops.
func (a *answer) advance() {
	for ; a.head < len(a.blocks); a.head++ {
		b := a.blocks[a.head]
		a.open(b)
		if a.head == len(a.blocks)-1 || b.takesArguments() && !b.ended && !b.hasWholeArguments() {
			return
		}
		a.close(b)
	}
}

func (a *answer) open(b *block) {
	if b.opened {
		return
	}
	b.opened = true
	if a.live == nil {
		return
	}
	a.live.open(b)
	if b.content.Len() > 0 {
		a.live.add(b, b.text())
	}
}

func (a *answer) close(b *block) {
	if b.takesArguments() {
		a.completeArguments(b)
	}
	b.closed = true
	if a.live != nil {
		a.live.close(b)
	}
}

// finish closes all blocks, and settles why the answer stopped. Some providers say "stop" after calls, and agents would halt.
// A call that was cut off must not be run, so the cap and the filter outrank calls.
func (a *answer) finish(used work.Usage) {
	a.begin("", 0)
	if a.blank != "" && a.calls == 0 {
		a.add(a.push(&block{kind: blockText}), a.blank)
	}
	switch {
	case a.isCutOff():
	case a.calls > 0:
		a.stop = stopToolUse
	case a.stop == stopToolUse:
		a.stop = stopEnd
	}
	for _, b := range a.blocks[a.head:] {
		a.open(b)
		a.close(b)
	}
	a.head, a.used = len(a.blocks), used
	if a.live != nil {
		a.live.end()
	}
}

func (a *answer) isCutOff() bool { return a.stop == stopLength || a.stop == stopFiltered }

// cutsOff reports whether the answer broke off in a block.
func (a *answer) cutsOff(b *block) bool { return a.isCutOff() && int(b.index) == len(a.blocks)-1 }
