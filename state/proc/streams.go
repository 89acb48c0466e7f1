package proc

import (
	"errors"
	"io"
	"os"
	"runtime"
	"time"
)

// drainGrace is how long more output is awaited once only a detached daemon can be holding the pipes.
const drainGrace = 200 * time.Millisecond

// connect returns the child's three standard files, and the work of feeding and reading them.
func (ch *child) connect(command Command) (theirs []*os.File, copiers []func(), err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil || command.Background {
		return []*os.File{null, null, null}, nil, err
	}
	theirs = []*os.File{null}
	if command.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return theirs, nil, err
		}
		null.Close()
		theirs[0], ch.ours = r, append(ch.ours, w)
		go func() {
			_, _ = io.Copy(w, command.Stdin) // a child need not read its input
			w.Close()
		}()
	}
	for _, sink := range []io.Writer{command.Stdout, command.Stderr} {
		if command.MergeStderr && len(theirs) == 2 {
			return append(theirs, theirs[1]), copiers, nil
		}
		open := ch.outputPipe
		if command.Durable {
			open = ch.outputFile
		}
		w, copier, err := open(sink)
		if err != nil {
			return theirs, nil, err
		}
		theirs, copiers = append(theirs, w), append(copiers, copier)
	}
	return theirs, copiers, nil
}

func (ch *child) outputPipe(sink io.Writer) (theirs *os.File, copier func(), _ error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	ch.ours = append(ch.ours, r)
	return w, func() {
		// A sink that fails closes the pipe, as in a shell. One that is slow still gets what the pipe holds.
		if _, err := io.Copy(sink, r); errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = sink.Write(unread(r))
		}
		r.Close()
	}, nil
}

// outputFile is a file without a name, which unlike a pipe can still be written after this process has gone.
func (ch *child) outputFile(sink io.Writer) (theirs *os.File, copier func(), _ error) {
	w, err := os.CreateTemp("", "salt-output-")
	if err != nil {
		return nil, nil, err
	}
	defer os.Remove(w.Name())
	r, err := os.Open(w.Name())
	if err != nil {
		return nil, nil, errors.Join(err, w.Close())
	}
	ch.ours = append(ch.ours, r)
	return w, func() {
		<-ch.exited
		_, _ = io.Copy(sink, r)
		r.Close()
		if runtime.GOOS == "windows" { // which removes no file that is open
			w.Close()
			_ = os.Remove(w.Name())
		}
	}, nil
}

// release delivers the output that has been written, and closes our ends.
func (ch *child) release() {
	<-ch.exited
	select {
	case <-ch.drained:
	case <-time.After(drainGrace):
		for _, f := range ch.ours {
			interruptRead(f)
		}
		<-ch.drained
	}
	closeAll(ch.ours)
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
