package selinux

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/need"
)

const (
	kernelDir  = "/sys/fs/selinux/"
	configFile = "/etc/selinux/config"

	enforcing  = "Enforcing"
	permissive = "Permissive"
	disabled   = "Disabled"
)

func modeFunctions() []function.Function {
	return []function.Function{
		function.Query("getenforce", "Return the mode in force.", getMode),
		function.Query("getconfig", "Return the mode for the next boot.", getConfig),
		function.Define("setenforce", "Set the mode, and return the one in force.", setMode),
		function.Query("list_sebool", "Describe every boolean.", listBooleans),
		function.Query("getsebool", "Describe a boolean.", getBoolean),
		function.Define("setsebool", "Set a boolean.", setBoolean),
		function.Define("setsebools", "Set several booleans.", setBooleans),
	}
}

func currentMode() string {
	switch flag, err := os.ReadFile(kernelDir + "enforce"); {
	case err != nil:
		return disabled
	case strings.HasPrefix(string(flag), "1"):
		return enforcing
	}
	return permissive
}

func parseMode(text string) (string, error) {
	switch strings.ToLower(text) {
	case "enforcing", "1", "true":
		return enforcing, nil
	case "permissive", "0", "false":
		return permissive, nil
	case "disabled":
		return disabled, nil
	}
	return "", fmt.Errorf("%s is not an accepted mode", text)
}

func isModeLine(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "SELINUX=") }

func configuredMode() (string, error) {
	lines, err := linefile.Read(configFile)
	at := slices.IndexFunc(lines, isModeLine)
	if at < 0 {
		return "", cmp.Or(err, need.Missing(need.Path, configFile, "%s does not set SELINUX", configFile))
	}
	_, text, _ := strings.Cut(lines[at], "=")
	return parseMode(strings.Trim(text, "\"' \t"))
}

// reachable is the nearest to a mode that the kernel can come without a reboot.
func reachable(mode string) string {
	switch {
	case currentMode() == disabled:
		return disabled
	case mode == disabled:
		return permissive
	}
	return mode
}

func switchMode(ctx context.Context, env *function.Env, mode string) error {
	if now := reachable(mode); now != currentMode() {
		if _, err := run(ctx, env, "setenforce", now); err != nil {
			return err
		}
	}
	return linefile.Edit(configFile, 0o644, func(lines []string) ([]string, error) {
		for i, line := range lines {
			if isModeLine(line) {
				lines[i] = "SELINUX=" + strings.ToLower(mode)
			}
		}
		return lines, nil
	})
}

func getMode(context.Context, *function.Env, function.NoArgs) (string, error) {
	return currentMode(), nil
}

func getConfig(context.Context, *function.Env, function.NoArgs) (string, error) {
	return configuredMode()
}

func setMode(ctx context.Context, env *function.Env, a struct {
	Mode string `arg:"mode,required" doc:"enforcing, permissive or disabled."`
}) (string, error) {
	mode, invalid := parseMode(a.Mode)
	_, err := configuredMode()
	if err = cmp.Or(invalid, err); err == nil {
		err = switchMode(ctx, env, mode)
	}
	return currentMode(), err
}

func planMode(_ context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"enforcing, permissive or disabled."`
}) (function.Plan, error) {
	mode, invalid := parseMode(a.Name)
	configured, err := configuredMode()
	if err = cmp.Or(invalid, err); err != nil {
		return function.Plan{}, err
	}
	caveat := ""
	if reachable(mode) != mode {
		caveat = ", from the next boot on"
	}
	old := configured
	if currentMode() != reachable(mode) {
		old = currentMode()
	}
	if old == mode {
		return function.Unchanged("SELinux is already in %s mode%s", mode, caveat), nil
	}
	apply := func(ctx context.Context) (function.Outcome, error) {
		if err := switchMode(ctx, env, mode); err != nil {
			return function.Failed("Failed to set SELinux to %s mode: %v", mode, err), nil
		}
		return function.Done("SELinux has been set to "+mode+" mode"+caveat, change(old, mode)), nil
	}
	return function.Pending("SELinux mode is set to be changed to "+mode, change(old, mode), apply), nil
}
