package augeas

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/need"
	"salt/state/proc"
)

// invocation is how Augeas starts.
type invocation struct {
	root string
	bare bool // it loads no lens by itself
}

// throughPython does what augtool does. Trees install python3-augeas, since Salt needs it, and seldom the tool.
// It calls the library that this brings, because older releases of the binding cannot run commands.
const throughPython = `
import ctypes, os, sys
root, bare, *folders = map(os.fsencode, sys.argv[1:])
augeas, libc = ctypes.CDLL("libaugeas.so.0"), ctypes.CDLL(None)
augeas.aug_init.restype = libc.fdopen.restype = ctypes.c_void_p
augeas.aug_error_message.restype = augeas.aug_error_details.restype = ctypes.c_char_p
NO_MODL_AUTOLOAD = 64
tree = ctypes.c_void_p(augeas.aug_init(root, b":".join(folders), NO_MODL_AUTOLOAD if bare == b"true" else 0))
if not tree:
    sys.exit("Augeas did not start")
output = ctypes.c_void_p(libc.fdopen(1, b"w"))
if augeas.aug_srun(tree, output, sys.stdin.buffer.read()) < 0:
    reasons = filter(None, [augeas.aug_error_message(tree), augeas.aug_error_details(tree)])
    sys.exit(os.fsdecode(b": ".join(reasons)))
`

func (l loading) program(env *function.Env, how invocation) []string {
	if env.Proc.Which("augtool") == "" {
		argv := []string{"/usr/bin/python3", "-I", "-c", throughPython, how.root, strconv.FormatBool(how.bare)}
		return append(argv, l.LoadPath...)
	}
	argv := []string{"augtool", "--root=" + how.root}
	if how.bare {
		argv = append(argv, "--noautoload")
	}
	for _, folder := range l.LoadPath {
		argv = append(argv, "--include="+folder)
	}
	return argv
}

// run gives Augeas commands in augtool's words, and returns what they print.
func (l loading) run(ctx context.Context, env *function.Env, how invocation, lines []string) (string, error) {
	result, err := env.Proc.Check(ctx, proc.Command{
		Argv: l.program(env, how), Stdin: strings.NewReader(linefile.Join(lines)), Env: []string{"LC_ALL=C"},
	})
	switch _, failed := errors.AsType[*proc.ExitError](err); {
	case errors.Is(err, proc.ErrNotFound), strings.Contains(result.Stderr, "libaugeas.so.0: cannot open"):
		return "", need.Missing(need.Program, "augtool", "Augeas is not installed; install augtool or python3-augeas")
	case failed:
		return "", errors.New(strings.TrimSpace(result.Stderr + result.Stdout))
	}
	return result.Stdout, err
}
