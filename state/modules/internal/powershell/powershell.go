// Package powershell runs PowerShell and reads its answer as data. Arguments travel in the
// environment, so they are never read as code and never show in the list of processes.
package powershell

import (
	"context"
	"fmt"
	"strings"

	"salt/state/proc"
	"salt/state/value"
)

// Is reports whether a shell, named by its name or its path, is a PowerShell.
func Is(shell string) bool {
	name := strings.TrimSuffix(strings.ToLower(shell[strings.LastIndexAny(shell, `/\`)+1:]), ".exe")
	return name == "powershell" || name == "pwsh"
}

// Argv starts the shell unattended; rest is -Command, -EncodedCommand or -File with what follows.
func Argv(shell string, rest ...string) []string {
	return append([]string{shell, "-NonInteractive", "-NoProfile", "-ExecutionPolicy", "Bypass"}, rest...)
}

// AsJSON makes a script print what it returns as JSON in UTF-8, and exit with 1 if it throws.
// The script is a block of its own lines, so it may have several statements, or end in a comment.
func AsJSON(script string, depth int) string {
	return fmt.Sprintf("$ProgressPreference = 'SilentlyContinue'; $WarningPreference = 'SilentlyContinue'; "+
		"try { [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false } catch {}; "+
		"try { & {\n%s\n} | ConvertTo-Json -Compress -Depth %d } catch { [Console]::Error.WriteLine($_); exit 1 }", script,
		depth)
}

// Parse reads what AsJSON printed. No output is None.
func Parse(output string) (value.Value, error) {
	if output = strings.TrimSpace(strings.TrimPrefix(output, "\uFEFF")); output == "" {
		return nil, nil
	}
	answer, err := value.ParseJSON([]byte(output))
	if err != nil {
		return nil, fmt.Errorf("PowerShell did not answer in JSON: %.300s", output)
	}
	return answer, nil
}

// Call runs a script that finds its arguments in $a, and that fails at its first error.
func Call(ctx context.Context, children proc.Context, script string, arguments *value.Dict) (value.Value, error) {
	encoded, err := value.JSON(arguments.Copy(), value.JSONStyle{})
	if err != nil {
		return nil, err
	}
	shell := "powershell"
	if children.Which(shell) == "" && children.Which("pwsh") != "" {
		shell = "pwsh"
	}
	// The last word proves that the script ran to its end.
	script = "$ErrorActionPreference = 'Stop'; $a = $env:SALT_ARGUMENTS | ConvertFrom-Json; @{answer = & {\n" + script + "\n}}"
	const depth = 6
	result, err := children.Check(ctx, proc.Command{
		Argv: Argv(shell, "-Command", AsJSON(script, depth)), Env: []string{"SALT_ARGUMENTS=" + encoded},
	})
	if err != nil {
		return nil, err
	}
	parsed, err := Parse(result.Stdout)
	wrapper, answered := parsed.(*value.Dict)
	if err == nil && !answered {
		err = fmt.Errorf("%s gave no answer", shell)
	}
	// Windows PowerShell writes an empty pipeline as {}.
	if empty, isDict := wrapper.Get("answer").(*value.Dict); isDict && empty.Len() == 0 {
		return nil, err
	}
	return wrapper.Get("answer"), err
}

// Action is Call for later, of a script that answers nothing.
func Action(children proc.Context, script string, arguments *value.Dict) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := Call(ctx, children, script, arguments)
		return err
	}
}
