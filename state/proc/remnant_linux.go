package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Stamp returns a word that tells the group's leader from any later process with its id, even after a reboot.
func Stamp(group int) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(group) + "/stat")
	const startTime = 19 // counted from the field after the command's name
	stamp := strings.TrimSpace(string(boot)) + "/"
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > startTime {
		stamp += string(fields[startTime])
	}
	return stamp
}

// EndRemnant ends a group that an earlier process started, unless its id has since gone to another.
func EndRemnant(group int, stamp string) {
	// Without a leader the stamp is only the boot's, and the system gives out no id that a group still uses.
	if now := Stamp(group); now == stamp || strings.HasSuffix(now, "/") && strings.HasPrefix(stamp, now) {
		endGroup(group, syscall.SIGTERM)
	}
}
