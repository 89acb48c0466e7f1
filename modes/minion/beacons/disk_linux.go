package beacons

import "golang.org/x/sys/unix"

// diskSpace counts blocks as df does: those reserved for root are neither used nor free.
func diskSpace(mount string) (used, free float64, ok bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(mount, &stat)
	return float64(stat.Blocks - stat.Bfree), float64(stat.Bavail), err == nil && stat.Blocks > 0
}
