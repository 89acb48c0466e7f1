package check

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/modes/config"
	"salt/modes/minion/beacons"
	"salt/modes/schedule"
	"salt/state/grains"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

// readConfigs returns the master's config, then the minion's, where the folder has them.
func (c *checker) readConfigs(scratch string) (configs []*config.Common, err error) {
	if c.ConfigDir == "" {
		return nil, nil
	}
	has := func(name string) bool {
		included, _ := filepath.Glob(filepath.Join(c.ConfigDir, name+".d", "*.conf"))
		_, err := os.Stat(filepath.Join(c.ConfigDir, name))
		return err == nil || len(included) > 0
	}
	// With these, reading a config caches nothing beside it.
	from := config.Source{Dir: c.ConfigDir, Overrides: value.NewDict("minion_id_caching", false, "cachedir", scratch)}
	if has("master") {
		master, err := from.Master()
		if err != nil {
			return nil, err
		}
		configs = append(configs, &master.Common)
	}
	if has("minion") {
		minion, err := from.Minion()
		if err != nil {
			return nil, err
		}
		c.configuredID = minion.Opts.Text("id")
		cached, _ := os.ReadFile(filepath.Join(minion.Dir, "minion_id")) // there may be none
		if id := strings.TrimSpace(source.Line(source.Decode(cached), 1)); id != "" && !setsID(minion.Dir) {
			c.configuredID = id
		}
		saved, err := grains.ReadFile(grains.FilePath(minion.Dir))
		if err != nil {
			return nil, err
		}
		saved.Update(minion.Opts.Dict("grains"))
		saved.Update(c.Grains)
		c.Grains, configs = saved, append(configs, &minion.Common)
	}
	if configs == nil {
		return nil, fmt.Errorf("%s holds neither a master's nor a minion's config; check -c", c.ConfigDir)
	}
	return configs, nil
}

func setsID(dir string) bool {
	included, _ := filepath.Glob(filepath.Join(dir, "minion.d", "*.conf"))
	return slices.ContainsFunc(append(included, filepath.Join(dir, "minion")), func(path string) bool {
		written, _ := yaml.ReadMapping("config", path) // a fault in it has been reported already
		return written.Text("id") != ""
	})
}

func (c *checker) checkConfig(settings *config.Common) {
	main := filepath.Join(c.ConfigDir, filepath.Base(settings.Opts.Text("conf_file")))
	for _, warning := range settings.Warnings {
		c.add(note, Finding{File: main, Message: warning})
	}
	for _, notice := range settings.Unsupported {
		_, rest, _ := strings.Cut(notice, "'")
		key, _, _ := strings.Cut(rest, "'")
		c.add(unsupported, whereSet(main, key, notice))
	}
	for name, fault := range schedule.Faults(settings.Opts.Dict("schedule")) {
		c.add(unsupported, whereSet(main, name, fmt.Sprintf("the scheduled job '%s' will not run: %v", name, fault)))
	}
	for key, written := range settings.Opts.Dict("beacons").All() {
		if name := value.Str(key); name != "enabled" {
			if err := beacons.Check(c.env.Host, name, written); err != nil {
				c.add(unsupported, whereSet(main, name, fmt.Sprintf("the beacon '%s' will not run: %v", name, err)))
			}
		}
	}
	if filepath.Base(main) != "minion" {
		return
	}
	for name := range settings.Opts.Dict("schedule").All() {
		if called := settings.Opts.Dict("schedule").Dict(name).Text("function"); called != "" && !c.env.Registry.HasFunction(called) {
			s, message := c.unknownFunction(called)
			c.add(s, whereSet(main, value.Str(name), message))
		}
	}
}

// whereSet finds the line of a config, or of its usual includes, that has a key.
func whereSet(main, key, message string) Finding {
	included, _ := filepath.Glob(main + ".d/*.conf")
	for _, path := range append(included, main) {
		// A file that cannot be read has been reported already.
		text, _ := os.ReadFile(path)
		for i, line := range strings.Split(source.Decode(text), "\n") {
			if strings.HasPrefix(strings.TrimLeft(line, " "), key+":") {
				return Finding{path, i + 1, message}
			}
		}
	}
	return Finding{File: main, Message: message}
}
