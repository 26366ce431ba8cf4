package worker

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
)

const (
	heartbeatInterval = 400 * time.Millisecond
	// epochTimeout is how long a silent dispatcher's epoch outranks lower ones. Epochs go back only if the store has lost data.
	epochTimeout = 10 * time.Second
)

func (w *Worker) heartbeat() attempt.Heartbeat {
	w.mu.Lock()
	defer w.mu.Unlock()
	heartbeat := attempt.Heartbeat{Worker: w.cfg.ID, Clock: w.clock(), Epoch: w.epoch, Slots: w.cfg.Slots, Translates: true}
	if w.draining {
		heartbeat.Slots = 0
	}
	for _, a := range w.running {
		heartbeat.Running = append(heartbeat.Running, a.describe())
	}
	return heartbeat
}

// sendHeartbeat tells the dispatcher of a change at once, ahead of the next regular heartbeat.
func (w *Worker) sendHeartbeat() {
	_ = bus.Heartbeats.Publish(w.cfg.Conn.Bus, w.heartbeat()) // the next one says it all again
}

// onRollCall learns of a new dispatcher. From then on the worker sends no call that an earlier one granted.
func (w *Worker) onRollCall(epoch uint64) {
	w.mu.Lock()
	isNew := epoch > w.epoch || epoch < w.epoch && time.Since(w.epochHeard) > epochTimeout
	if isNew || epoch == w.epoch {
		w.epoch, w.epochHeard = epoch, time.Now()
	}
	w.mu.Unlock()
	if isNew {
		w.sendHeartbeat()
	}
}
