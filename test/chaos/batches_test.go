package chaos

import (
	"context"
	"fmt"
	"net/http"

	"github.com/sluice/sluice/test/proc"
)

// linesForEachFault is how long the batch is that is under way at each fault.
const linesForEachFault = 40

// A batch is a caller's record of one that was accepted. It is key open's.
type batch struct {
	id       string
	messages []string
}

func (c *callers) startBatch() {
	var b batch
	name := fmt.Sprint("batch ", len(c.batches))
	for line := range linesForEachFault {
		b.messages = append(b.messages, fmt.Sprint(name, " line ", line))
	}
	file := c.retry("open", func(ctx context.Context, ingress proc.Caller) proc.Reply {
		return ingress.Upload(ctx, proc.BatchFile("m", b.messages))
	})
	made := c.retry("open", func(ctx context.Context, ingress proc.Caller) proc.Reply {
		return ingress.With("Idempotency-Key", name).CreateBatch(ctx, file.Field("id"))
	})
	if made.Status != http.StatusOK {
		c.t.Fatalf("%s: %v, after the upload's %v", name, made, file)
	}
	b.id = made.Field("id")
	c.batches = append(c.batches, b)
}

// awaitBatches checks that each line has ended once, and returns the lines.
func (c *callers) awaitBatches() (lines []job) {
	for _, b := range c.batches {
		c.ingresses[0].Caller().With("Authorization", "Bearer open-secret").WantAnswered(c.t, b.id, b.messages)
		for _, message := range b.messages {
			lines = append(lines, job{key: "open", message: message})
		}
	}
	c.t.Logf("%d lines of %d batches each ended once", len(lines), len(c.batches))
	return lines
}
