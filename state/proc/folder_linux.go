package proc

import (
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// startInside starts a child that enters its folder with our rights, and only then becomes its user.
// Go does those the other way round, so the child is forked from a thread that is already there.
func startInside(program string, argv []string, attributes os.ProcAttr) (process *os.Process, err error) {
	folder, err := os.Open(attributes.Dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked: a thread with a folder of its own must end here
		if unix.Unshare(unix.CLONE_FS) == nil {
			attributes.Dir, err = "", folder.Chdir()
		} else {
			// A container may forbid that. The descriptor still spares the user the folders above.
			attributes.Dir = "/proc/self/fd/" + strconv.Itoa(int(folder.Fd()))
		}
		if err == nil {
			process, err = os.StartProcess(program, argv, &attributes)
		}
	}()
	<-done
	return process, err
}
