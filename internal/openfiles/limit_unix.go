//go:build unix

package openfiles

import "syscall"

// Limit returns how many files this process may have open. Go has raised it as far as the system allows.
func Limit() int {
	const ample = 1 << 24
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return ample
	}
	return int(min(limit.Cur, ample))
}
