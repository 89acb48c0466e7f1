package extension

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

const (
	// exitGrace is how long a worker has to leave once its input has ended.
	exitGrace = 2 * time.Second
	// idleLimit ends the workers of a job that nobody releases.
	idleLimit = 10 * time.Minute
	tailSize  = 2000
)

// worker is one child process. One goroutine uses it at a time.
type worker struct {
	key      workerKey
	input    *io.PipeWriter
	messages chan *value.Dict // closed when its output ends
	kill     context.CancelFunc
	stopping chan struct{}
	stop     func()

	ended  chan struct{}
	result proc.Result // valid, like err, once ended is closed
	err    error
	stderr tail
}

// endingPipe closes as soon as the child's output ends, although a process that the child left may live on.
type endingPipe struct{ *io.PipeWriter }

func (p endingPipe) ReadFrom(r io.Reader) (int64, error) {
	defer p.Close()
	return io.Copy(p.PipeWriter, r)
}

func startWorker(env *function.Env, argv []string, preamble []byte) *worker {
	ctx, kill := context.WithCancel(context.Background())
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	w := &worker{
		input: input, messages: make(chan *value.Dict), kill: kill, stderr: tail{log: env.Log},
		stopping: make(chan struct{}), ended: make(chan struct{}),
	}
	w.stop = sync.OnceFunc(w.end)
	// A state's runas and umask apply to the commands that it runs, and not to its own code.
	runner := proc.Context{Environ: env.Proc.Environ, Tracker: env.Proc.Tracker, Log: env.Log}
	go func() {
		defer close(w.ended)
		w.result, w.err = runner.Run(ctx, proc.Command{
			Argv: argv, Stdin: io.MultiReader(strings.NewReader(string(preamble)), stdin), Stdout: endingPipe{stdout}, Stderr: &w.stderr,
		})
		stdin.Close()
		stdout.Close()
	}()
	go w.listen(output)
	return w
}

func (w *worker) listen(output *io.PipeReader) {
	defer close(w.messages)
	defer output.Close()
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, value.MaxText)
	for lines.Scan() {
		message, err := Decode(lines.Bytes())
		if err != nil && strings.HasPrefix(lines.Text(), `{"`) {
			message = value.NewDict("error", "its answer could not be read: "+err.Error())
		} else if !message.Has("return") && !message.Has("error") && !message.Has("ask") && !message.Has("log") {
			fmt.Fprintln(&w.stderr, lines.Text())
			continue
		}
		select {
		case w.messages <- message:
		case <-w.stopping:
		}
	}
	if err := lines.Err(); err != nil {
		fmt.Fprintln(&w.stderr, "its answer could not be read:", err)
	}
}

// send does not wait for a worker that is not reading; what follows will find it dead or out of time.
func (w *worker) send(message *value.Dict) error {
	line, err := Encode(message)
	if err == nil {
		go w.input.Write(line) //nolint:errcheck // receive reports a worker that has gone
	}
	return err
}

var errEnded = errors.New("its process ended")

// receive returns the next message. After an error the worker has been stopped.
func (w *worker) receive(ctx context.Context) (*value.Dict, error) {
	select {
	case message, open := <-w.messages:
		if open {
			return message, nil
		}
		if w.stop(); w.err != nil && !errors.Is(w.err, context.Canceled) {
			return nil, w.err
		} else if w.result.Exit < 0 {
			return nil, fmt.Errorf("%w by signal %d%s", errEnded, -w.result.Exit, w.stderr.lastWords())
		}
		return nil, fmt.Errorf("%w with status %d before it answered%s", errEnded, w.result.Exit, w.stderr.lastWords())
	case <-ctx.Done():
		w.kill()
		w.stop()
		return nil, fmt.Errorf("%w%s", context.Cause(ctx), w.stderr.lastWords())
	}
}

func (w *worker) end() {
	close(w.stopping)
	w.input.Close()
	defer time.AfterFunc(exitGrace, w.kill).Stop()
	<-w.ended
	w.kill()
}

func (w *worker) alive() bool {
	select {
	case <-w.ended:
		return false
	default:
		return true
	}
}

// tail logs what a worker prints, and keeps the end of it.
type tail struct {
	log  *slog.Logger
	mu   sync.Mutex
	text string
}

func (t *tail) Write(p []byte) (int, error) {
	t.log.Info("A custom module printed: " + strings.TrimSpace(string(p)))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text += string(p)
	t.text = t.text[max(len(t.text)-tailSize, 0):]
	return len(p), nil
}

func (t *tail) lastWords() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := strings.TrimSpace(strings.ToValidUTF8(t.text, "")); text != "" {
		return ":\n" + text
	}
	return ""
}

// workerKey tells apart the workers that cannot stand in for each other.
type workerKey struct {
	set        *set // nil while no load's modules are in it
	executable string
}

func (k workerKey) serves(wanted workerKey) bool {
	return k.executable == wanted.executable && (k.set == wanted.set || k.set == nil || wanted.set == nil)
}

// pool holds a job's idle workers, so that its calls share one __context__.
type pool struct {
	mu    sync.Mutex
	idle  []*worker
	timer *time.Timer
}

func (p *pool) take(key workerKey) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	for n := len(p.idle) - 1; n >= 0; n-- {
		w := p.idle[n]
		if !w.key.serves(key) {
			continue
		}
		p.idle = slices.Delete(p.idle, n, n+1)
		if w.alive() {
			return w
		}
		w.stop()
	}
	return nil
}

func (p *pool) put(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		p.timer = time.AfterFunc(idleLimit, p.Release)
	}
	p.idle = append(p.idle, w)
	p.timer.Reset(idleLimit)
}

// Release implements function.Releaser.
func (p *pool) Release() {
	p.mu.Lock()
	idle := p.idle
	if p.idle = nil; p.timer != nil {
		p.timer.Stop()
	}
	p.mu.Unlock()
	for _, w := range idle {
		w.stop()
	}
}

func pythonOf(env *function.Env) string { return cmp.Or(env.Opts.Text("python_executable"), "python3") }
