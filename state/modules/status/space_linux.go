package status

import "syscall"

func space(path string) (available, total int, err error) {
	var fs syscall.Statfs_t
	err = syscall.Statfs(path, &fs)
	return int(fs.Bavail) * int(fs.Bsize), int(fs.Blocks) * int(fs.Bsize), err
}
