// Package status has the reports that processes publish about themselves and the queue.
//
// None but a Loss carries a time of day: clocks differ between hosts, so reports carry durations.
package status
