package netconfig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

type systemArgs struct {
	Name          string   `arg:"name,required" doc:"Any name for the state."`
	Enabled       *bool    `arg:"enabled" doc:"Whether interfaces are brought up at boot."`
	Hostname      string   `arg:"hostname" doc:"The host name, from the next boot on."`
	ApplyHostname bool     `arg:"apply_hostname" doc:"Use that name now too."`
	Search        []string `arg:"search" doc:"The domains in which DNS looks for a short name (Debian)."`
	Gateway       string   `arg:"gateway" doc:"The default gateway (RedHat)."`
	GatewayDevice string   `arg:"gatewaydev" doc:"The interface that it is on (RedHat)."`
	NISDomain     string   `arg:"nisdomain" doc:"The NIS domain (RedHat)."`
	NoZeroconf    *bool    `arg:"nozeroconf" doc:"Add no route for link-local addresses (RedHat)."`
	RequireReboot bool     `arg:"require_reboot" doc:"Do not restart the network for a new gateway (RedHat)."`
	Retain        bool     `arg:"retain_settings" doc:"Always so: what is not given is left as it is."`
}

// rewrite is a change to one file.
type rewrite struct {
	path   string
	change func(lines []string) []string
}

// setLine replaces the line that begins with a word, or adds one.
func setLine(lines []string, word, line string) []string {
	at := slices.IndexFunc(lines, func(other string) bool { return strings.HasPrefix(other, word) })
	if at < 0 {
		return append(lines, line)
	}
	return slices.Replace(lines, at, at+1, line)
}

func setVariables(path string, wanted pairs) rewrite {
	return rewrite{path, func(lines []string) []string {
		for _, variable := range wanted {
			if variablesOf(lines)[variable.key] != variable.text {
				lines = setLine(lines, variable.key+"=", variable.key+"="+proc.Quote(variable.text))
			}
		}
		return lines
	}}
}

func yesOrNo(setting *bool) string {
	switch {
	case setting == nil:
		return ""
	case *setting:
		return "yes"
	}
	return "no"
}

func hostnameFile(name string) rewrite {
	return rewrite{"/etc/hostname", func([]string) []string { return []string{name} }}
}

func (a systemArgs) debianRewrites() []rewrite {
	var boot pairs
	if a.Enabled != nil && (!*a.Enabled || localfs.Exists("/etc/default/networking")) {
		boot.add("CONFIGURE_INTERFACES", yesOrNo(a.Enabled))
	}
	resolver := func(lines []string) []string {
		if _, domain, qualified := strings.Cut(a.Hostname, "."); qualified && len(a.Search) == 0 {
			searches := func(line string) bool { return strings.HasPrefix(line, "search") }
			if !slices.ContainsFunc(lines, searches) { // of the two, the later would hide the other
				lines = setLine(lines, "domain", "domain "+domain)
			}
		}
		if len(a.Search) > 0 {
			lines = setLine(lines, "search", "search "+strings.Join(a.Search, " "))
		}
		return lines
	}
	rewrites := []rewrite{setVariables("/etc/default/networking", boot)}
	// A link leads to the file of a daemon, which would undo the change.
	if info, err := os.Lstat("/etc/resolv.conf"); len(a.Search) > 0 || err == nil && info.Mode().IsRegular() {
		rewrites = append(rewrites, rewrite{"/etc/resolv.conf", resolver})
	}
	return rewrites
}

func (a systemArgs) redHatRewrites() []rewrite {
	var variables pairs
	variables.add("NETWORKING", yesOrNo(a.Enabled))
	variables.add("HOSTNAME", a.Hostname)
	variables.add("GATEWAY", a.Gateway)
	variables.add("GATEWAYDEV", a.GatewayDevice)
	variables.add("NISDOMAIN", a.NISDomain)
	if a.NoZeroconf != nil && *a.NoZeroconf { // the scripts take any value for yes
		variables.add("NOZEROCONF", "true")
	}
	return []rewrite{setVariables("/etc/sysconfig/network", variables)}
}

func (r rewrite) apply() error {
	return linefile.Edit(r.path, 0o644, func(lines []string) ([]string, error) { return r.change(lines), nil })
}

// differences returns what the rewrites would change.
func differences(rewrites []rewrite) (diff string, _ error) {
	for _, r := range rewrites {
		lines, err := linefile.Read(r.path)
		if err != nil {
			return "", err
		}
		if wanted := r.change(slices.Clone(lines)); !slices.Equal(lines, wanted) {
			diff += r.path + "\n" + localfs.Diff(linefile.Join(lines), linefile.Join(wanted))
		}
	}
	return diff, nil
}

func planSystem(_ context.Context, env *function.Env, a systemArgs) (function.Plan, error) {
	_, err := formatOf(env)
	texts := append([]string{a.Gateway, a.GatewayDevice, a.NISDomain}, a.Search...)
	if err = cmp.Or(err, checkHostname(a.Hostname), linefile.OneLine(texts...)); err != nil {
		return function.Plan{}, err
	}
	if len(a.Search) > 0 || a.Enabled != nil && !*a.Enabled {
		if err := refuseNetplan(env, "network.system with 'search' or 'enabled: False'"); err != nil {
			return function.Plan{}, err
		}
	}
	onRedHat, rewrites := env.GrainText("os_family") == "RedHat", a.debianRewrites()
	if onRedHat {
		rewrites = a.redHatRewrites()
	}
	if a.Hostname != "" {
		rewrites = append(rewrites, hostnameFile(a.Hostname))
	}
	diff, err := differences(rewrites)
	current, _ := os.Hostname()
	renames := a.ApplyHostname && a.Hostname != "" && current != a.Hostname
	if err != nil || diff == "" && !renames {
		return function.Unchanged("Global network settings are up to date."), err
	}
	changes := value.NewDict()
	if diff != "" {
		changes.Set("network_settings", diff)
	}
	if renames {
		changes.Set("hostname", value.NewDict("old", current, "new", a.Hostname))
	}
	restarts := onRedHat && !a.RequireReboot && strings.Contains(diff, "\n+GATEWAY")
	apply := func(ctx context.Context) (_ function.Outcome, err error) {
		for _, r := range rewrites {
			err = cmp.Or(err, r.apply())
		}
		if err == nil && renames {
			_, err = renameHost(ctx, env, hostnameArgs{a.Hostname})
		}
		if err == nil && restarts {
			err = env.Provider("service").Do(ctx, "restart", nil, "network")
		}
		return function.Done("Global network settings were updated.", changes), err
	}
	return function.Pending("Global network settings are set to be updated:\n"+diff, changes, apply), nil
}

func checkHostname(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	if strings.HasPrefix(name, "-") || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%q is not a host name", name)
	}
	return nil
}

type hostnameArgs struct {
	Name string `arg:"hostname,required" doc:"The new name."`
}

// renameInHosts gives the new name to the addresses that have the old one.
func renameInHosts(old, name string) rewrite {
	return rewrite{"/etc/hosts", func(lines []string) []string {
		for i, line := range lines {
			entry, comment, hasComment := strings.Cut(line, "#")
			words := strings.Fields(entry)
			at := slices.Index(words, old)
			if at < 1 || strings.HasPrefix(old, "localhost") || slices.Contains(words, name) {
				continue
			}
			words[at] = name
			lines[i] = words[0] + "\t" + strings.Join(words[1:], " ")
			if hasComment {
				lines[i] += " #" + comment
			}
		}
		return lines
	}}
}

func renameHost(ctx context.Context, env *function.Env, a hostnameArgs) (bool, error) {
	old, err := os.Hostname()
	if err = cmp.Or(err, checkHostname(cmp.Or(a.Name, " "))); err != nil {
		return false, err
	}
	if _, err := env.Proc.Output(ctx, "hostname", a.Name); err != nil {
		return false, err
	}
	if err := cmp.Or(hostnameFile(a.Name).apply(), renameInHosts(old, a.Name).apply()); err != nil {
		return false, err
	}
	return true, env.RefreshGrains(ctx)
}
