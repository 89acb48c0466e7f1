package file

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
)

type onePath struct {
	Path localfs.Path `arg:"path,required" doc:"The path."`
}

type pathText struct {
	Path string `arg:"path,required" doc:"The path."`
}

// pathFunctions work on the text of a path, as Python's os.path does.
func pathFunctions() []function.Function {
	define := func(name, doc string, f func(string) string) function.Function {
		return function.Query(name, doc, func(_ context.Context, _ *function.Env, a pathText) (string, error) { return f(a.Path), nil })
	}
	return []function.Function{
		define("basename", "Return the last part of a path.", func(p string) string { return p[strings.LastIndexByte(filepath.ToSlash(p), '/')+1:] }),
		define("dirname", "Return all but the last part of a path.", dirname),
		define("normpath", "Return a path without its redundant parts.", normpath),
		function.Query("pardir", "Return what stands for the parent folder.",
			func(context.Context, *function.Env, function.NoArgs) (string, error) { return "..", nil }),
		function.Query("join", "Join the parts of a path; an absolute part starts afresh.", join),
	}
}

func dirname(p string) string {
	if runtime.GOOS == "windows" && strings.ContainsAny(p, `/\`) {
		return filepath.Dir(p)
	}
	head := p[:strings.LastIndexByte(p, '/')+1]
	if trimmed := strings.TrimRight(head, "/"); trimmed != "" {
		return trimmed
	}
	return head
}

func normpath(p string) string {
	if runtime.GOOS == "windows" {
		return filepath.Clean(p)
	}
	if strings.HasPrefix(p, "//") && !strings.HasPrefix(p, "///") { // POSIX lets exactly two slashes mean something
		return "/" + path.Clean(p)
	}
	return path.Clean(p)
}

func join(_ context.Context, _ *function.Env, a struct {
	Parts []string `arg:"*" doc:"The parts."`
},
) (joined string, _ error) {
	for _, part := range a.Parts {
		switch {
		case strings.HasPrefix(part, "/") || filepath.IsAbs(part):
			joined = part
		case joined == "" || os.IsPathSeparator(joined[len(joined)-1]):
			joined += part
		default:
			joined += string(filepath.Separator) + part
		}
	}
	return joined, nil
}
