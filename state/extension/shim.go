package extension

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"salt/state/function"
	"salt/state/value"
)

//go:embed shim/*.py shim/salt/*.py shim/salt/*/*.py shim/salt/utils/decorators/*.py
var shim embed.FS

// bootstrap runs boot.py from the first line of input, so the shim never touches the disk.
// It first drops the working folder from the path, since anyone may have written there.
const bootstrap = `import sys; sys.path[:] = filter(None, sys.path); import json, os; sys.stdin = open(os.dup(0)); ` +
	`SOURCES = json.loads(sys.stdin.buffer.readline()); exec(compile(SOURCES["boot.py"], "<shim>/boot.py", "exec"))`

var shimSources = sync.OnceValues(func() ([]byte, error) {
	sources := value.NewDict()
	err := fs.WalkDir(shim, "shim", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := shim.ReadFile(name)
		sources.Set(strings.TrimPrefix(name, "shim/"), string(text))
		return err
	})
	if err != nil {
		return nil, err
	}
	return Encode(sources)
})

// ShimSource returns one of the shim's files, or nil.
func ShimSource(name string) []byte {
	text, _ := shim.ReadFile("shim/" + name)
	return text
}

// NoPythonError reports that the interpreter is not installed.
type NoPythonError struct{ Program string }

func (e *NoPythonError) Error() string {
	return fmt.Sprintf("it needs %s, which is not installed; install it, or name another with python_executable in the config", e.Program)
}

func startPython(env *function.Env) (*worker, error) {
	python := pythonOf(env)
	argv := []string{python, "-B", "-u", "-c", bootstrap}
	if salt := pythonSalt(env.Host); salt != "" {
		if env.Proc.Which(salt) == "" {
			return nil, fmt.Errorf("python_salt names %s, which is not a program; name a Python that can import Salt", salt)
		}
		argv = []string{salt, "-u", "-c", bootstrap, "borrow"}
	} else if env.Proc.Which(python) == "" {
		return nil, &NoPythonError{python}
	}
	sources, err := shimSources()
	if err != nil {
		return nil, err
	}
	return startWorker(env, argv, sources), nil
}
