// Package api_test checks what callers see, through whole gateways that run inside the test.
package api_test

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// testTimeout bounds every wait. Only a failing test uses it up.
const testTimeout = time.Minute

// TestMain also proves that every node which the tests stopped left no goroutine behind.
func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// atOnce makes n calls together.
func atOnce(n int, call func(i int) answer) []answer {
	answers := make([]answer, n)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { answers[i] = call(i) })
	}
	calls.Wait()
	return answers
}

// later makes a call in the background, and returns a function that waits for its answer.
func later[T any](call func() T) func() T {
	done := make(chan T, 1)
	go func() { done <- call() }()
	return func() T { return <-done }
}

func countStatus(answers []answer, status int) (n int) {
	for _, a := range answers {
		if a.status == status {
			n++
		}
	}
	return n
}
