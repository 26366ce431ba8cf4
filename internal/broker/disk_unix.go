//go:build unix

package broker

import "syscall"

var diskFullErrors = []error{syscall.ENOSPC, syscall.EDQUOT}

func measureDisk(dir string) (disk, error) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(dir, &fs)
	return disk{size: fs.Blocks * uint64(fs.Bsize), free: fs.Bavail * uint64(fs.Bsize)}, err
}
