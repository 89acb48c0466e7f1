package daemon

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// useHugePages asks that the heap's next pages be huge ones. Faulting small ones in is an eighth of a large state run.
func useHugePages() {
	const size = 128 << 20
	room := make([]byte, size)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(unsafe.Pointer(unsafe.SliceData(room))), uintptr(size), unix.MADV_HUGEPAGE)
	runtime.GC() // which frees room for reuse
}
