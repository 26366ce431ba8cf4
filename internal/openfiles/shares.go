// Package openfiles divides a process's limit on open files, so that connections never take those that the store needs.
package openfiles

// ForStore is the least that is kept back for the store's files, the log and the process's own connections to NATS.
const ForStore = 48

// Shares says how many connections of each kind a process may have open.
type Shares struct {
	Admin, Callers, NATSClients int
	// Slots is how many calls to providers may run at once. Each can leave one more connection idle.
	Slots int
}

// Wanted says what a process has use for.
type Wanted struct {
	Callers, NATSClients bool
	Slots                int
}

// Divide shares out a limit. Every share is at least 1, unless it is not wanted.
func Divide(limit int, wanted Wanted) (s Shares) {
	s.Admin = min(max(limit/16, 1), 256)
	left := limit - min(max(limit/8, ForStore), 4096) - s.Admin
	if wanted.Slots > 0 {
		forProviders := left * 7 / 8
		if wanted.Callers {
			forProviders = left / 2
		}
		s.Slots = min(max(forProviders/2, 1), wanted.Slots)
		left -= 2 * s.Slots
	}
	if wanted.NATSClients {
		s.NATSClients = max(left, 1)
		if wanted.Callers {
			s.NATSClients = max(left/4, 1)
		}
	}
	if wanted.Callers {
		s.Callers = max(left-s.NATSClients, 1)
	}
	return s
}
