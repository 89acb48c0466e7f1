package powershell

import (
	"strings"
	"testing"

	"salt/state/proc"
	"salt/state/value"
)

func needShell(t *testing.T) {
	t.Helper()
	if (proc.Context{}).Which("pwsh") == "" {
		t.Skip("pwsh is not installed")
	}
}

func TestArgumentsStayText(t *testing.T) {
	needShell(t)
	given := value.NewDict("text", "a'b\"c $(exit 9) `n; ’ 日本\n", "one", value.NewList("x"), "none", value.NewList(), "on", true)
	got, err := Call(t.Context(), proc.Context{}, "$a # a comment", given)
	if err != nil || !value.Equal(got, given) {
		t.Errorf("got %s, %v", value.Repr(got), err)
	}
}

func TestNothingIsNoneAndAFaultIsAnError(t *testing.T) {
	needShell(t)
	if got, err := Call(t.Context(), proc.Context{}, "@() | ForEach-Object Name", nil); got != nil || err != nil {
		t.Errorf("got %s, %v", value.Repr(got), err)
	}
	for script, want := range map[string]string{"Get-Item /nowhere; 1": "/nowhere", "exit 0": "gave no answer"} {
		if _, err := Call(t.Context(), proc.Context{}, script, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}
