//go:build !linux

package proc

import "syscall"

func tiedToParent() *syscall.SysProcAttr { return nil }
