// Package chaos runs every role and a three-node NATS cluster as real processes, kills, freezes
// and restarts them on a seeded schedule under load, and then audits what became of each job.
//
//	go test ./test/chaos                   the short form
//	go test ./test/chaos -long -seed N     10,000 jobs; N repeats an earlier run's schedule
package chaos
