//go:build unix

package proc

import "syscall"

const (
	exeSuffix = ""
	sigFreeze = syscall.SIGSTOP
	sigThaw   = syscall.SIGCONT
)
