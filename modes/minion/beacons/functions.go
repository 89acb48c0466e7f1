package beacons

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pmezard/go-difflib/difflib"

	"salt/modes/editable"
	"salt/state/function"
	"salt/state/value"
	"salt/state/yaml"
)

// savedFile is what beacons.save writes.
func savedFile() editable.File { return editable.File{Name: "beacons.conf", Key: "beacons"} }

// Modules returns the beacons functions and the beacon states.
func (s *Set) Modules() []function.Module {
	return []function.Module{{Name: "beacon", States: states()}, {Name: "beacons", Functions: []function.Function{
		function.Query("list", "List the configured beacons.", editable.Locked(s.entries, s.list)),
		function.Query("list_available", "List the kinds of beacon.", editable.Locked(s.entries, s.listAvailable)),
		function.Define("add", "Start a beacon. It lasts until a restart, unless saved.", editable.Locked(s.entries, s.add)),
		function.Define("modify", "Replace a beacon's configuration.", editable.Locked(s.entries, s.modify)),
		function.Define("delete", "Stop and remove a beacon.", editable.Locked(s.entries, s.remove)),
		function.Define("enable_beacon", "Let a beacon run.", editable.Locked(s.entries, s.switchOne(true))),
		function.Define("disable_beacon", "Keep a beacon from running.", editable.Locked(s.entries, s.switchOne(false))),
		function.Define("enable", "Let beacons run.", editable.Locked(s.entries, s.switchAll(true))),
		function.Define("disable", "Keep every beacon from running.", editable.Locked(s.entries, s.switchAll(false))),
		function.Define("reset", "Remove every beacon that is not from the pillar.", editable.Locked(s.entries, s.reset)),
		function.Define("save", "Save the beacons that are not from the pillar.", editable.Locked(s.entries, s.save)),
	}}}
}

// answer is the shape in which Salt's beacons functions report.
type answer struct {
	Comment string      `salt:"comment"`
	Result  bool        `salt:"result"`
	Changes *value.Dict `salt:"changes,omitempty"`
}

func say(result bool, format string, args ...any) answer {
	return answer{Comment: fmt.Sprintf(format, args...), Result: result}
}

type editArgs struct {
	Test    bool        `arg:"test" doc:"Only say what would change."`
	Timeout value.Value `arg:"timeout" doc:"Not needed: the change is made before the function returns."`
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"The beacon's name."`
	editArgs
}

type configArgs struct {
	Name   string      `arg:"name,required" doc:"The kind of beacon, or any name if beacon_module gives the kind."`
	Config value.Value `arg:"beacon_data,required" doc:"Its configuration, a list of 'key: value' items."`
	editArgs
}

func asYAML(beacons value.Value, wanted bool) (value.Value, error) {
	if !wanted {
		return beacons, nil
	}
	return yaml.Dump(value.NewDict("beacons", beacons), yaml.Style{SortKeys: true})
}

func (s *Set) list(a struct {
	YAML   bool `arg:"return_yaml" default:"true" doc:"Return YAML text."`
	Pillar bool `arg:"include_pillar" default:"true" doc:"Include the beacons from the pillar."`
	Opts   bool `arg:"include_opts" default:"true" doc:"Include the beacons from the config and from functions."`
}) (value.Value, error) {
	listed := value.NewDict()
	if a.Pillar {
		listed.Update(s.entries.Pillar)
	}
	if a.Opts {
		listed.Update(s.entries.Own)
	}
	return asYAML(listed.Clone(), a.YAML)
}

func (s *Set) listAvailable(a struct {
	YAML bool `arg:"return_yaml" default:"true" doc:"Return YAML text."`
}) (value.Value, error) {
	names, err := available(s.host)
	if err != nil {
		return nil, err
	}
	return asYAML(value.Strings(names), a.YAML)
}

// objection says why a beacon cannot have this configuration, or is "".
func (s *Set) objection(a configArgs, doing string) string {
	switch err := Check(s.host, a.Name, a.Config); {
	case a.Name == "enabled":
		return "A beacon cannot be named 'enabled'."
	case errors.Is(err, errUnavailable):
		return err.Error()
	case err != nil:
		return fmt.Sprintf("Beacon %s configuration invalid, not %s.\n%v", a.Name, doing, err)
	}
	return ""
}

func (s *Set) add(a configArgs) (answer, error) {
	switch objection := s.objection(a, "adding"); {
	case s.entries.Merged().Has(a.Name):
		return say(true, "Beacon %s is already configured.", a.Name), nil
	case objection != "":
		return say(false, "%s", objection), nil
	case a.Test:
		return say(true, "Beacon: %s would be added.", a.Name), nil
	}
	return say(true, "Added beacon: %s.", a.Name), s.entries.Set(a.Name, a.Config, false)
}

// unchangeable says why a beacon cannot be edited here, or is "".
func (s *Set) unchangeable(name, verb string) string {
	if s.entries.Own.Has(name) {
		return ""
	} else if s.entries.Pillar.Has(name) {
		return fmt.Sprintf("Cannot %s beacon item %s, it is configured in pillar.", verb, name)
	}
	return fmt.Sprintf("Beacon %s is not configured.", name)
}

func (s *Set) modify(a configArgs) (answer, error) {
	old, exists := s.entries.Merged().Lookup(a.Name)
	if exists && value.Equal(old, a.Config) {
		return say(true, "Job %s in correct state", a.Name), nil
	}
	for _, objection := range []string{s.unchangeable(a.Name, "modify"), s.objection(a, "modifying")} {
		if objection != "" {
			return say(false, "%s", objection), nil
		}
	}
	diff, err := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: configLines(old), B: configLines(a.Config), Context: 3})
	changes := value.NewDict("diff", "--- \n+++ \n"+diff)
	if a.Test || err != nil {
		return answer{"Beacon: " + a.Name + " would be modified.", true, changes}, err
	}
	return answer{"Modified beacon: " + a.Name + ".", true, changes}, s.entries.Set(a.Name, a.Config, false)
}

func configLines(config value.Value) (lines []string) {
	// A configuration that is not even a list of settings has no lines to show.
	settings, _ := flatten(config)
	for key, v := range settings.All() {
		lines = append(lines, value.Str(key)+":"+value.Str(v)+"\n")
	}
	return lines
}

func (s *Set) remove(a nameArgs) (answer, error) {
	if s.entries.Pillar.Has(a.Name) && !s.entries.Own.Has(a.Name) {
		return say(false, "%s", s.unchangeable(a.Name, "delete")), nil
	} else if a.Test {
		return say(true, "Beacon: %s would be deleted.", a.Name), nil
	}
	return say(true, "Deleted beacon: %s.", a.Name), s.entries.Set(a.Name, nil, false)
}

func switchWords(on bool) (verb, capital string) {
	if on {
		return "enable", "Enabled"
	}
	return "disable", "Disabled"
}

func (s *Set) switchOne(on bool) func(nameArgs) (answer, error) {
	verb, capital := switchWords(on)
	return func(a nameArgs) (answer, error) {
		if objection := s.unchangeable(a.Name, verb); objection != "" {
			return say(false, "%s", objection), nil
		} else if a.Test {
			return say(true, "Beacon %s would be %sd.", a.Name, verb), nil
		}
		items := slices.DeleteFunc(value.Listify(value.Clone(s.entries.Own.Get(a.Name))), func(item value.Value) bool {
			pairs, _ := item.(*value.Dict)
			_, had := pairs.Delete("enabled")
			return had && pairs.Len() == 0
		})
		return say(true, "%s beacon %s on minion.", capital, a.Name), s.entries.Set(a.Name, value.NewList(append(items, value.NewDict("enabled", on))...), false)
	}
}

func (s *Set) switchAll(on bool) func(editArgs) (answer, error) {
	verb, capital := switchWords(on)
	return func(a editArgs) (answer, error) {
		if a.Test {
			return say(true, "Beacons would be %sd.", verb), nil
		}
		return say(true, "%s beacons on minion.", capital), s.entries.Set("enabled", on, false)
	}
}

func (s *Set) reset(a editArgs) (answer, error) {
	if a.Test {
		return say(true, "Beacons would be reset."), nil
	}
	return say(true, "Beacon configuration reset."), s.entries.Replace(nil, false)
}

func (s *Set) save(a editArgs) (answer, error) {
	if a.Test {
		return say(true, "Beacons would be saved."), nil
	}
	path, err := savedFile().Save(s.host, s.entries.Own)
	return say(true, "Beacons saved to %s.", path), err
}
