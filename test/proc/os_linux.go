package proc

import "syscall"

// tiedToParent makes a child die with the test binary, even one that panics or times out.
func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
