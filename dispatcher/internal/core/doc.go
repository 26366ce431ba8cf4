// Package core is the scheduler. It decides which job leaves next, for which target, and when.
//
// It is a state machine with no I/O, goroutine or clock. Events and the time go in, and
// Dispatch returns grants and the next time to call it. Time must never go backwards, and a
// Core is not safe for concurrent use.
//
// # Targets and queues
//
// A target (target.go) is one way to serve a model. It has a circuit breaker, a throttle that
// follows the provider's 429s, and limiters (limiter.go): its own, its provider's, its pool's,
// and the workers' slots. A model with several targets is a pool, and they are its members.
//
// A job's plan (plan.go) is the list of targets that it may take, best first. Jobs with the
// same plan share a queue (queue.go), in fair order, and the queue is served by its first target
// that is in service. A new policy, a pause, an open breaker or a spent budget costs nothing
// until a job comes to the head of its queue, where it is planned again and may be moved.
//
// # Where things are decided
//
//   - Which job goes next: dispatch.go takes the head of each queue, and pick.go chooses among them.
//   - Which member of a pool it goes to: pool.go, with homes.go and line.go.
//   - Whether a job is retried or fails, and after how long: retry.go. Which target it tries next: plan.go.
//   - For whom a breaker is open, and who probes: service.go, with package breaker.
//   - What an outcome says of a target's health and pace: outcome.go.
//   - Whether a job can be paid for: budget.go. Whether its hold fits beside the others: holds.go.
//   - Which async jobs wait for a budget to reset or a policy to be mended: parked.go.
//   - What capacity is spare, for background work: spare.go, with lending.go for slots.
//   - When background work becomes urgent: deadlines.go. When it will be finished: outlook.go, with backlogs.go and rivals.go.
//   - What a new dispatcher takes over from the last: term.go.
package core
