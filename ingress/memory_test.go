package ingress

import (
	"testing"
	"time"
)

func TestOneKeyCannotTakeAllTheMemory(t *testing.T) {
	const body, brief, ample = 32 << 20, time.Millisecond, time.Minute
	const maxSmallBody, maxKeyBodyMemory, maxBodyMemory = 256 << 10, 192 << 20, 256 << 20
	m := newBodyMemory(maxBodyMemory)
	var release func()
	for range maxKeyBodyMemory / body {
		release, _ = m.of("slow").take(t.Context(), body, ample)
	}
	if _, problem := m.of("slow").take(t.Context(), body, brief); problem == nil {
		t.Error("a key went over its share")
	}
	if _, problem := m.of("slow").take(t.Context(), maxSmallBody, brief); problem != nil {
		t.Errorf("a small body had to wait: %v", problem)
	}
	if _, problem := m.of("other").take(t.Context(), maxBodyMemory-maxKeyBodyMemory, ample); problem != nil {
		t.Errorf("another key was shut out: %v", problem)
	}
	if _, problem := m.of("third").take(t.Context(), body, brief); problem == nil {
		t.Error("the keys together went over the whole")
	}
	release()
	if _, problem := m.of("third").take(t.Context(), body, ample); problem != nil {
		t.Errorf("memory did not come back: %v", problem)
	}
}
