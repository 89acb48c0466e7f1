package dnsutil

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

type hostsFile struct {
	Path string `arg:"hostsfile" default:"/etc/hosts" doc:"The file."`
}

// entryOf returns a line's address and names, if it has any.
func entryOf(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}

func namesByAddress(lines []string) map[string][]string {
	names := map[string][]string{}
	for _, line := range lines {
		if entry := entryOf(line); len(entry) > 0 {
			names[entry[0]] = append(names[entry[0]], entry[1:]...)
		}
	}
	return names
}

func parseHosts(_ context.Context, _ *function.Env, a struct {
	hostsFile
	Text string `arg:"hosts" doc:"The text to read in place of the file."`
}) (map[string][]string, error) {
	if a.Text != "" {
		return namesByAddress(linefile.Split(a.Text)), nil
	}
	lines, err := linefile.Read(a.Path)
	return namesByAddress(lines), err
}

type entries struct {
	Names string `arg:"entries,required" doc:"Host names, parted by commas."`
}

func (e entries) list() []string { return strings.Fields(strings.ReplaceAll(e.Names, ",", " ")) }

func appendHosts(_ context.Context, _ *function.Env, a struct {
	hostsFile
	Address string `arg:"ip_addr,required" doc:"The address."`
	entries
}) (string, error) {
	if _, err := netip.ParseAddr(a.Address); err != nil || len(entryOf(a.Address)) != 1 {
		return "", fmt.Errorf("ip_addr must be an address, not %q", a.Address)
	}
	report := "No additional hosts were added to " + a.Path
	err := linefile.Edit(a.Path, 0o644, func(lines []string) ([]string, error) {
		known := namesByAddress(lines)[a.Address]
		missing := slices.DeleteFunc(a.list(), func(name string) bool { return slices.Contains(known, name) })
		if len(missing) == 0 {
			return lines, nil
		}
		line := a.Address + " " + strings.Join(missing, " ")
		report = "The following line was added to " + a.Path + ":\n" + line
		return append(lines, line), nil
	})
	return report, err
}

func removeHosts(_ context.Context, _ *function.Env, a struct {
	hostsFile
	entries
}) (value.Value, error) {
	unwanted := func(name string) bool { return slices.Contains(a.list(), name) }
	return nil, linefile.Edit(a.Path, 0o644, func(lines []string) (kept []string, _ error) {
		for _, line := range lines {
			entry := entryOf(line)
			if len(entry) == 0 || !slices.ContainsFunc(entry[1:], unwanted) {
				kept = append(kept, line)
				continue
			}
			words := slices.DeleteFunc(entry[1:], unwanted)
			if len(words) == 0 {
				continue
			}
			if at := strings.IndexByte(line, '#'); at >= 0 {
				words = append(words, line[at:])
			}
			kept = append(kept, entry[0]+" "+strings.Join(words, " "))
		}
		return kept, nil
	})
}
