package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"salt/modes/minion"
	"salt/state/source"
	"salt/state/store"
	"salt/state/value"
	"salt/state/yaml"
)

// toolFlags are those of every tool of Salt's that is not a daemon. The first two bring in more of the command line, so gather reads them.
func toolFlags() []cli.Flag {
	return []cli.Flag{
		text(new(string), "saltfile", "take flags from `FILE` (default: $SALT_SALTFILE, ./Saltfile or ~/.salt/Saltfile)"),
		toggle(new(bool), "args-stdin", "read more arguments from standard input, one a line"),
		toggle(new(bool), "hard-crash", "not needed: no error is hidden"),
	}
}

// gather returns the whole command line of the tool called name: what was typed, and what standard input and a Saltfile add.
func gather(name string, known []cli.Flag, args []string) (flags, words []string, err error) {
	flags, words, err = sortArguments(known, args)
	if err == nil && slices.Contains(flags, "--args-stdin") {
		var input []byte
		if input, err = io.ReadAll(os.Stdin); err == nil {
			for line := range strings.Lines(source.Decode(input)) {
				args = append(args, strings.TrimRight(line, "\r\n"))
			}
			flags, words, err = sortArguments(known, args)
		}
	}
	// A job that a minion hands to sudo is no user's command line.
	if err != nil || flagNamed(known, "saltfile") == nil || slices.Contains(flags, "--"+minion.DelegateFlag) {
		return flags, words, err
	}
	path, named := lastValue(flags, "saltfile")
	if !named {
		path = findSaltfile()
	}
	if path == "" {
		return flags, words, nil
	}
	saved, err := readSaltfile(path, name, known, flags)
	if err != nil {
		return nil, nil, fmt.Errorf("in the Saltfile %s: %w", path, err)
	}
	return append(saved, flags...), words, nil
}

func findSaltfile() string {
	if path, set := os.LookupEnv("SALT_SALTFILE"); set {
		return path
	}
	for _, path := range []string{"Saltfile", filepath.Join(cmp.Or(os.Getenv("HOME"), "/"), ".salt", "Saltfile")} {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		// It chooses the config and the states, so one that a stranger left in a shared folder could run anything.
		owner, _ := store.Owner(info)
		if ours := owner == 0 || owner == os.Geteuid() || strconv.Itoa(owner) == os.Getenv("SUDO_UID"); ours && info.Mode()&0o002 == 0 {
			return path
		}
		fmt.Fprintf(os.Stderr, "Passing over %s, which another user owns or can write. To use it, give --saltfile.\n", path)
	}
	return ""
}

// readSaltfile returns the flags that the file gives a tool, but for those that were typed.
func readSaltfile(path, tool string, known []cli.Flag, typed []string) (flags []string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := yaml.Load(source.Decode(data))
	if err != nil {
		return nil, err
	}
	tools, _ := parsed.(*value.Dict)
	if parsed != nil && tools == nil || tools.Get(tool) != nil && tools.Dict(tool) == nil {
		return nil, fmt.Errorf("write '%s:', and under it lines such as 'config_dir: etc'", tool)
	}
	for key, setting := range tools.Dict(tool).All() {
		flag := flagForKey(known, value.Str(key))
		if flag == nil {
			fmt.Fprintf(os.Stderr, "%s: '%s' is not a flag of %s, and has no effect.\n", path, value.Str(key), tool)
			continue
		}
		name := flag.Names()[0]
		switch _, overridden := lastValue(typed, name); {
		case overridden:
		case takesValue(flag):
			for _, item := range value.Listify(setting) {
				flags = append(flags, "--"+name+"="+value.Str(item))
			}
		case value.Truthy(setting):
			flags = append(flags, "--"+name)
		}
	}
	return flags, nil
}

// flagForKey reads a Saltfile's key, which is the name under which Salt stores a flag.
func flagForKey(known []cli.Flag, key string) cli.Flag {
	unlike := map[string]string{
		"log_level_logfile": "log-file-level", "state_output_diff": "output-diff", "mktoken": "make-token", "cli_summary": "summary",
		"ssh_options": "ssh-option", "ssh_log_file": "log-file", "ssh_run_pre_flight": "pre-flight", "min_extra_mods": "extra-filerefs", "thin_extra_mods": "extra-filerefs",
	}
	plain := strings.ReplaceAll(strings.TrimPrefix(key, "ssh_"), "_", "-")
	return cmp.Or(flagNamed(known, key), flagNamed(known, cmp.Or(unlike[key], plain)))
}
