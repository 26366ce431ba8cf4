package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/pkg/client"
)

func Example() {
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	sluice := client.New(conn, client.WithKey(os.Getenv("SLUICE_KEY")))

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	body := []byte(`{"model": "gpt-4.1", "messages": [{"role": "user", "content": "Hello"}]}`)
	reply, err := sluice.Call(ctx, client.Chat, body, client.WithUser("ann"))
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.RetryAfter > 0 {
		fmt.Println("try again in", refusal.RetryAfter)
		return
	} else if err != nil {
		fmt.Println(err)
		return
	}

	var completion struct {
		Choices []struct{ Message struct{ Content string } }
	}
	if err := json.Unmarshal(reply.Body, &completion); err == nil {
		fmt.Println(reply.Model, "says:", completion.Choices[0].Message.Content)
	}
	// Output: gpt-4.1 says: Hello from the simulator.
}

func ExampleClient_Stream() {
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	body := []byte(`{"model": "gpt-4.1", "input": "Hello"}`)
	for event, err := range client.New(conn).Stream(ctx, client.Responses, body) {
		if err != nil {
			fmt.Println("the answer is not whole:", err)
			return
		}
		var text struct{ Delta string }
		if event.Name == "response.output_text.delta" && json.Unmarshal(event.Data, &text) == nil {
			fmt.Print(text.Delta)
		}
	}
	// Output: Hello from the simulator.
}

func ExampleClient_Submit() {
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	sluice := client.New(conn)

	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	body := []byte(`{"model": "gpt-4.1", "messages": [{"role": "user", "content": "Sum up order 1017"}]}`)
	job, err := sluice.Submit(ctx, client.Chat, body, client.WithIdempotencyKey("order-1017"))
	for err == nil && !job.Done() {
		job, err = sluice.Job(ctx, job.ID, 30*time.Second)
	}
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(job.Status, job.Result.Status)
	// Output: succeeded 200
}
