package daemon

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// releaseProgram unmaps the binary's read-only pages, most of which only start-up or one job needed.
// They stay in the page cache, from which they come back when used.
func releaseProgram() {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end, offset uintptr
		var access, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &start, &end, &access, &offset, &device, &inode); err != nil || inode == 0 {
			continue
		}
		// A private "r--" page of a dynamic or relocated program may have been written before it was protected.
		if access == "r-xp" || access == "r--p" && !strings.Contains(string(maps), ".so") && start < 1<<32 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}

// useHugePages asks that the heap's next pages be huge ones. Faulting small ones in is an eighth of a large state run.
func useHugePages() {
	const size = 128 << 20
	room := make([]byte, size)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(unsafe.Pointer(unsafe.SliceData(room))), uintptr(size), unix.MADV_HUGEPAGE)
	runtime.GC() // which frees room for reuse
}
