package openfiles

// Limit returns how many handles a process may have open.
func Limit() int { return 1 << 24 }
