package function

import (
	"context"
	"runtime"
	"testing"
)

func answering(name, answer string) Function {
	return Query(name, "", func(context.Context, *Env, NoArgs) (string, error) { return answer, nil })
}

func answerOf(t *testing.T, r *Registry, name string) any {
	t.Helper()
	f, err := r.Function(name)
	if err != nil {
		t.Fatal(err)
	}
	result, err := f.Call(t.Context(), nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result.Value
}

func TestAModuleForAnotherSystemSaysSo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it is written for Linux")
	}
	r := NewRegistry(
		Module{Name: "pkg", Systems: Unix, Functions: []Function{answering("install", "unix")}},
		Module{Name: "pkg", Systems: Windows | MacOS, Functions: []Function{answering("install", ""), answering("only", "")}},
		Module{Name: "reg", Systems: Windows, States: []State{{Declaration: Declaration{Name: "present"}}}},
	)
	if got := answerOf(t, r, "pkg.install"); got != "unix" {
		t.Errorf("the module for another system won: %q", got)
	}
	_, err := r.Function("pkg.only")
	const want = "'pkg.only' is not available. It does not work on this system, only on macOS and Windows."
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
	if r.State("reg.present") != nil || r.Fault("reg.present") == "" {
		t.Error("a state for another system must be left out, with a reason")
	}
	if r.HasFaults() {
		t.Error("loading the modules again would not mend it, so it is no fault")
	}
}

func TestModulesBehindAreBuiltOnceAndOnlyOnAMiss(t *testing.T) {
	built := 0
	front := Module{Name: "pkg", Functions: []Function{answering("install", "front")}}
	r := NewRegistry(front).Over(func() []Module {
		built++
		return []Module{{Name: "pkg", Functions: []Function{answering("install", "behind"), answering("remove", "behind")}}}
	}).With()
	if answerOf(t, r, "pkg.install") != "front" || built != 0 {
		t.Errorf("a name in front was looked for behind, %d times", built)
	}
	if answerOf(t, r, "pkg.remove") != "behind" || len(r.FunctionNames()) != 2 || built != 1 {
		t.Errorf("built %d times, with %v", built, r.FunctionNames())
	}
}
