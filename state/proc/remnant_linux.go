package proc

import (
	"strconv"
	"strings"
	"syscall"

	"salt/state/machine"
)

// Stamp returns a word that tells the group's leader from any later process with its id, even after a reboot.
func Stamp(group int) string {
	stamp := machine.BootID() + "/"
	if stat, exists := machine.Process(group).Stat(); exists {
		stamp += strconv.Itoa(stat.StartTicks)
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
