// Package locale generates glibc locales, and sets the one that the machine starts with.
package locale

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/service"
	"salt/state/value"
)

// Module returns the locale functions and states.
func Module() function.Module {
	return function.Module{
		Name: "locale",
		Functions: []function.Function{
			function.Query("list_avail", "List the generated locales.", generated),
			function.Query("avail", "Say whether a locale has been generated.", exists),
			function.Query("get_locale", "Return the machine's locale.", current),
			function.Define("set_locale", "Set the machine's locale.", set),
			function.Define("gen_locale", "Generate a locale.", generate),
		},
		States: []function.State{
			function.DefineState("present", "Make a locale be generated.", present),
			function.DefineState("system", "Make a locale the machine's own.", system),
		},
	}
}

type named struct {
	Name string `arg:"name,required,alias=locale" doc:"The locale, such as en_US.UTF-8."`
}

// check matters because the files that take the name are read by shells.
func (n named) check() error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@- "
	if n.Name == "" || n.Name[0] == '-' || strings.Trim(n.Name, allowed) != "" {
		return fmt.Errorf("%q is not the name of a locale", n.Name)
	}
	return nil
}

// parts is a name such as "de_DE.UTF-8@euro UTF-8".
type parts struct{ base, codeset, modifier, charmap string }

func split(name string) (p parts) {
	name, p.charmap, _ = strings.Cut(strings.TrimSpace(name), " ")
	name, p.modifier, _ = strings.Cut(name, "@")
	p.base, p.codeset, _ = strings.Cut(name, ".")
	return p
}

func sameLocale(a, b string) bool {
	key := func(name string) string {
		p := split(name)
		return strings.ToLower(p.base + "." + strings.ReplaceAll(p.codeset, "-", "") + "@" + p.modifier)
	}
	return key(a) == key(b)
}

func generated(ctx context.Context, env *function.Env, _ function.NoArgs) ([]string, error) {
	out, err := env.Proc.Output(ctx, "locale", "-a")
	return linefile.Split(out), err
}

func exists(ctx context.Context, env *function.Env, a named) (bool, error) {
	all, err := generated(ctx, env, function.NoArgs{})
	return slices.ContainsFunc(all, func(have string) bool { return sameLocale(have, a.Name) }), err
}

func generate(ctx context.Context, env *function.Env, a named) (bool, error) {
	if err := a.check(); err != nil {
		return false, err
	}
	const list = "/etc/locale.gen"
	p := split(a.Name)
	if _, err := os.Stat(list); err != nil || env.Proc.Which("locale-gen") == "" {
		name, _, _ := strings.Cut(a.Name, " ")
		source := strings.TrimSuffix(p.base+"@"+p.modifier, "@")
		_, err := env.Proc.Output(ctx, "localedef", "-i", source, "-f", cmp.Or(p.charmap, strings.Replace(p.codeset, "utf8", "UTF-8", 1), "ISO-8859-1"), name)
		return true, err
	}
	supported, err := linefile.Read("/usr/share/i18n/SUPPORTED")
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(supported, func(line string) bool {
		return sameLocale(line, a.Name) && (p.charmap == "" || split(line).charmap == p.charmap)
	})
	if at < 0 {
		return false, fmt.Errorf("/usr/share/i18n/SUPPORTED does not list %s", a.Name)
	}
	err = linefile.Edit(list, 0o644, func(lines []string) ([]string, error) {
		if slices.Contains(lines, supported[at]) {
			return lines, nil
		}
		if i := slices.IndexFunc(lines, func(line string) bool { return strings.Trim(line, "# \t") == supported[at] }); i >= 0 {
			return slices.Replace(lines, i, i+1, supported[at]), nil
		}
		return append(lines, supported[at]), nil
	})
	if err == nil {
		_, err = env.Proc.Output(ctx, "locale-gen")
	}
	return true, err
}

func settingsFile(env *function.Env) string {
	if env.GrainText("os_family") == "Debian" {
		return "/etc/default/locale"
	}
	return "/etc/locale.conf"
}

func current(_ context.Context, env *function.Env, _ function.NoArgs) (name string, _ error) {
	lines, err := linefile.Read(settingsFile(env))
	for _, line := range lines {
		if text, ok := strings.CutPrefix(line, "LANG="); ok {
			name = strings.Trim(text, `"' `)
		}
	}
	return name, err
}

func set(ctx context.Context, env *function.Env, a named) (bool, error) {
	if err := a.check(); err != nil {
		return false, err
	}
	err := linefile.Edit(settingsFile(env), 0o644, func(lines []string) ([]string, error) {
		wanted, placed := `LANG="`+a.Name+`"`, false
		for i, line := range lines {
			if strings.HasPrefix(line, "LANG=") {
				lines[i], placed = wanted, true
			}
		}
		if !placed {
			lines = append(lines, wanted)
		}
		return lines, nil
	})
	if err == nil && service.SystemdRuns() {
		// Services that start from now on get the new locale.
		_, err = env.Proc.Output(ctx, "systemctl", "daemon-reload")
	}
	return true, err
}

func (n named) pending(env *function.Env, would, did, failed string, act func(context.Context, *function.Env, named) (bool, error)) function.Plan {
	return function.Pending(fmt.Sprintf(would, n.Name), nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := act(ctx, env, n); err != nil {
			return function.Failed("%s %s: %v", failed, n.Name, err), nil
		}
		return function.Done(did+" "+n.Name, value.NewDict("locale", n.Name)), nil
	})
}

func present(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	if there, err := exists(ctx, env, a); there || err != nil {
		return function.Unchanged("Locale %s is already present", a.Name), err
	}
	return a.pending(env, "Locale %s needs to be generated", "Generated locale", "Failed to generate locale", generate), nil
}

func system(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	if name, err := current(ctx, env, function.NoArgs{}); name == a.Name || err != nil {
		return function.Unchanged("System locale %s already set", a.Name), err
	}
	return a.pending(env, "System locale %s needs to be set", "Set system locale", "Failed to set system locale to", set), nil
}
