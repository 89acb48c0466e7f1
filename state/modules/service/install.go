package service

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
)

// fileState returns the word that "systemctl is-enabled" prints, or "" for a unit that has no file.
func (d systemd) fileState(ctx context.Context, name string) (string, error) {
	if d.env.Proc.Via == nil && isPlainlyEnabled(unitOf(name)) {
		return "enabled", nil
	}
	if b, ok := d.dial(); ok {
		defer b.close()
		// Only systemctl knows to ask the SysV links about a unit that was generated from a script.
		if state, err := b.fileState(ctx, unitOf(name)); err == nil && state != "generated" {
			return state, nil
		}
	}
	out, err := d.control(ctx, name, "is-enabled")
	exit, refused := errors.AsType[*proc.ExitError](err)
	if refused && (out != "" || strings.Contains(exit.Stderr, "No such file")) {
		err = nil // that is its way to say no
	}
	return strings.TrimSpace(out), err
}

// isPlainlyEnabled finds the usual case on disk, since systemd searches every unit's folder for each question:
// a unit with a file of its own, neither a mask nor an alias, that a target wants.
func isPlainlyEnabled(unit string) bool {
	files := unitFiles(unit)
	if len(files) == 0 || strings.Contains(unit, "@") || localfs.Exists("/run/systemd/system/"+unit) {
		return false
	}
	if info, err := os.Lstat(files[0]); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	return slices.ContainsFunc(readInstallSection(unit).wantedBy, func(target string) bool {
		_, err := os.Readlink("/etc/systemd/system/" + target + ".wants/" + unit)
		return err == nil
	})
}

func (d systemd) boot(ctx context.Context, name string) (bootSetting, error) {
	return d.bootBeside(ctx, name, nil)
}

// bootBeside is boot for a unit that the Also= lines of those visited have led to.
func (d systemd) bootBeside(ctx context.Context, name string, visited []string) (bootSetting, error) {
	state, err := d.fileState(ctx, name)
	if state == "alias" {
		name = d.realName(ctx, name)
		state, err = d.fileState(ctx, name)
	}
	switch state {
	case "enabled", "alias":
		return bootOn, err
	case "static", "generated", "transient":
		return bootFixed, err
	case "indirect":
		return d.indirectBoot(ctx, name, append(visited, unitOf(name)))
	}
	return bootOff, err // also for enabled-runtime, which the next boot forgets
}

// indirectBoot looks into a unit that is not enabled itself, though something that stands for it may be.
func (d systemd) indirectBoot(ctx context.Context, name string, visited []string) (bootSetting, error) {
	install := readInstallSection(unitOf(name))
	_, instance, _ := strings.Cut(strings.TrimSuffix(unitOf(name), path.Ext(unitOf(name))), "@")
	switch {
	case install.hasRules && instance != "": // it is another instance that is enabled
		return bootOff, nil
	case install.hasRules || len(install.also) == 0: // it is linked under another name, or has instances
		return bootPartly, nil
	}
	together := bootFixed
	for _, other := range install.also {
		if slices.Contains(visited, other) {
			continue
		}
		setting, err := d.bootBeside(ctx, other, visited)
		switch {
		case err != nil:
			return bootOff, err
		case setting == bootFixed, setting == bootOff && !unitFileExists(other):
		case together == bootFixed:
			together = setting
		case together != setting:
			together = bootPartly
		}
	}
	return together, nil
}

// installSection is what a unit's files say of enabling it.
type installSection struct {
	hasRules       bool // it names links of its own
	wantedBy, also []string
}

func readInstallSection(unit string) installSection {
	var texts []string
	for _, file := range unitFiles(unit) {
		lines, _ := linefile.Read(file) // systemd has just read it
		texts = append(texts, linefile.Join(lines))
	}
	return parseInstallSection(unit, texts)
}

func parseInstallSection(unit string, files []string) installSection {
	stem := strings.TrimSuffix(unit, path.Ext(unit))
	prefix, instance, _ := strings.Cut(stem, "@")
	specifiers := strings.NewReplacer("%n", unit, "%N", stem, "%p", prefix, "%i", instance)
	settings := map[string][]string{}
	for _, file := range files {
		section := ""
		for _, line := range linefile.Split(strings.ReplaceAll(file, "\\\n", " ")) {
			key, text, _ := strings.Cut(line, "=")
			key = strings.TrimSpace(key)
			switch words := strings.Fields(specifiers.Replace(text)); {
			case strings.HasPrefix(key, "["):
				section = key
			case section == "[Install]" && len(words) == 0:
				delete(settings, key)
			case section == "[Install]":
				settings[key] = append(settings[key], words...)
			}
		}
	}
	rules := slices.Concat(settings["WantedBy"], settings["RequiredBy"], settings["UpheldBy"], settings["Alias"])
	return installSection{hasRules: len(rules) > 0, wantedBy: settings["WantedBy"], also: settings["Also"]}
}

// unitPaths lists where a unit's file may be, the strongest first.
func unitPaths(unit string) (paths []string) {
	names := []string{unit}
	if template, _, instance := strings.Cut(unit, "@"); instance {
		names = append(names, template+"@"+path.Ext(unit))
	}
	for _, name := range slices.Compact(names) {
		for _, dir := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"} {
			paths = append(paths, dir+"/systemd/system/"+name)
		}
	}
	return paths
}

// unitFiles returns a unit's file and then its drop-ins, in the order in which systemd reads them.
func unitFiles(unit string) (files []string) {
	dropIns := map[string]string{}
	for _, file := range unitPaths(unit) {
		if len(files) == 0 && localfs.Exists(file) {
			files = append(files, file)
		}
		entries, _ := os.ReadDir(file + ".d")
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".conf") && dropIns[name] == "" {
				dropIns[name] = file + ".d/" + name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[name])
	}
	return files
}

func unitFileExists(name string) bool {
	return slices.ContainsFunc(append(unitPaths(unitOf(name)), initScripts+name), localfs.Exists)
}
