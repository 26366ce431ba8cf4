package proc

import "syscall"

// Windows has no such signals: a test that sends one is skipped.
const (
	exeSuffix = ".exe"
	sigFreeze = syscall.Signal(-1)
	sigThaw   = syscall.Signal(-1)
)
