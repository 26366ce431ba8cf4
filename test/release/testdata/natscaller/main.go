// Command natscaller uses every call of pkg/client, and prints a line for each.
// The tests build it against the release, as a user's program that is not rebuilt when Sluice is upgraded.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/pkg/client"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	sluice := client.New(must(nats.Connect(os.Args[1])), client.WithKey(os.Args[2]), client.WithUser("gopher"))
	body := []byte(`{"model": "m", "messages": [{"role": "user", "content": "Hello"}]}`)

	reply := must(sluice.Call(ctx, client.Chat, body, client.WithTier("vip"), client.WithMaxWait(time.Minute)))
	fmt.Println("call:", reply.Model, reply.Attempts, reply.JobID != "", len(reply.Body) > 0)

	for event, err := range sluice.Stream(ctx, client.Responses, []byte(`{"model": "m", "input": "Hello"}`)) {
		fmt.Println("stream:", must(event, err).Name)
	}

	id := must(sluice.Submit(ctx, client.Chat, body, client.WithIdempotencyKey("once"))).ID
	job := must(sluice.Job(ctx, id, time.Minute))
	fmt.Println("job:", job.Status, job.Model, job.CostUSD, job.Result.Status)
	fmt.Println("repeat:", must(sluice.Submit(ctx, client.Chat, body, client.WithIdempotencyKey("once"))).ID == id)

	page := must(sluice.List(ctx, "", 10))
	for len(page.Jobs) == 0 { // a job is listed just after it ends
		page = must(sluice.List(ctx, "", 10))
	}
	fmt.Println("list:", page.Jobs[0].ID == id, page.HasMore)

	paused := client.WithUser("paused")
	fmt.Println("cancel:", must(sluice.Cancel(ctx, must(sluice.Submit(ctx, client.Chat, body, paused)).ID, paused)).Status)
	fmt.Println("models:", len(must(sluice.Models(ctx))) > 0)
	fmt.Println("quota:", len(must(sluice.Quota(ctx))) > 0)

	_, err := sluice.Call(ctx, client.Chat, body, client.WithKey("wrong"))
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println("refusal:", refusal.Status, refusal.Code)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
