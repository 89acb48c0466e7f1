package beacons

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pmezard/go-difflib/difflib"

	"salt/modes/config"
	"salt/state/function"
	"salt/state/value"
	"salt/state/yaml"
)

// savedName is the config file that beacons.save writes.
const savedName = "beacons.conf"

// Modules returns the beacons functions and the beacon states.
func (s *Set) Modules() []function.Module {
	return []function.Module{{Name: "beacon", States: states()}, {Name: "beacons", Functions: []function.Function{
		function.Query("list", "List the configured beacons.", locked(s, s.list)),
		function.Query("list_available", "List the kinds of beacon.", locked(s, listAvailable)),
		function.Define("add", "Start a beacon. It lasts until a restart, unless saved.", locked(s, s.add)),
		function.Define("modify", "Replace a beacon's configuration.", locked(s, s.modify)),
		function.Define("delete", "Stop and remove a beacon.", locked(s, s.remove)),
		function.Define("enable_beacon", "Let a beacon run.", locked(s, s.switchOne(true))),
		function.Define("disable_beacon", "Keep a beacon from running.", locked(s, s.switchOne(false))),
		function.Define("enable", "Let beacons run.", locked(s, s.switchAll(true))),
		function.Define("disable", "Keep every beacon from running.", locked(s, s.switchAll(false))),
		function.Define("reset", "Remove every beacon that is not from the pillar.", locked(s, s.reset)),
		function.Define("save", "Save the beacons that are not from the pillar.", locked(s, s.save)),
	}}}
}

// locked runs one of the functions below under the set's lock.
func locked[A, R any](s *Set, run func(A) (R, error)) func(context.Context, *function.Env, A) (R, error) {
	return func(ctx context.Context, env *function.Env, a A) (result R, err error) {
		if s.send == nil {
			// No daemon has handed this set the pillar.
			pillar, err := env.Pillar(ctx)
			if err != nil {
				return result, err
			}
			s.SetPillar(pillar)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return run(a)
	}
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

// set replaces one key of the config's beacons; a nil v removes it.
func (s *Set) set(name string, v value.Value) error {
	own := s.own.Copy()
	if own.Set(name, value.Clone(v)); v == nil {
		own.Delete(name)
	}
	return s.replace(own)
}

// replace saves at once where no daemon runs, since the change would otherwise end with this process.
func (s *Set) replace(own *value.Dict) error {
	if s.send == nil {
		if _, err := config.Save(s.host, savedName, "beacons", own); err != nil {
			return err
		}
	}
	s.own = own
	s.notify()
	return nil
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
		listed.Update(s.pillar)
	}
	if a.Opts {
		listed.Update(s.own)
	}
	return asYAML(listed.Clone(), a.YAML)
}

func listAvailable(a struct {
	YAML bool `arg:"return_yaml" default:"true" doc:"Return YAML text."`
}) (value.Value, error) {
	return asYAML(value.Strings(Available()), a.YAML)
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
	case s.mergedLocked().Has(a.Name):
		return say(true, "Beacon %s is already configured.", a.Name), nil
	case objection != "":
		return say(false, "%s", objection), nil
	case a.Test:
		return say(true, "Beacon: %s would be added.", a.Name), nil
	}
	return say(true, "Added beacon: %s.", a.Name), s.set(a.Name, a.Config)
}

// unchangeable says why a beacon cannot be edited here, or is "".
func (s *Set) unchangeable(name, verb string) string {
	if s.own.Has(name) {
		return ""
	} else if s.pillar.Has(name) {
		return fmt.Sprintf("Cannot %s beacon item %s, it is configured in pillar.", verb, name)
	}
	return fmt.Sprintf("Beacon %s is not configured.", name)
}

func (s *Set) modify(a configArgs) (answer, error) {
	old, exists := s.mergedLocked().Lookup(a.Name)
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
	return answer{"Modified beacon: " + a.Name + ".", true, changes}, s.set(a.Name, a.Config)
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
	if s.pillar.Has(a.Name) && !s.own.Has(a.Name) {
		return say(false, "%s", s.unchangeable(a.Name, "delete")), nil
	} else if a.Test {
		return say(true, "Beacon: %s would be deleted.", a.Name), nil
	}
	return say(true, "Deleted beacon: %s.", a.Name), s.set(a.Name, nil)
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
		items := slices.DeleteFunc(value.Listify(value.Clone(s.own.Get(a.Name))), func(item value.Value) bool {
			pairs, _ := item.(*value.Dict)
			_, had := pairs.Delete("enabled")
			return had && pairs.Len() == 0
		})
		return say(true, "%s beacon %s on minion.", capital, a.Name), s.set(a.Name, value.NewList(append(items, value.NewDict("enabled", on))...))
	}
}

func (s *Set) switchAll(on bool) func(editArgs) (answer, error) {
	verb, capital := switchWords(on)
	return func(a editArgs) (answer, error) {
		if a.Test {
			return say(true, "Beacons would be %sd.", verb), nil
		}
		return say(true, "%s beacons on minion.", capital), s.set("enabled", on)
	}
}

func (s *Set) reset(a editArgs) (answer, error) {
	if a.Test {
		return say(true, "Beacons would be reset."), nil
	}
	return say(true, "Beacon configuration reset."), s.replace(nil)
}

func (s *Set) save(a editArgs) (answer, error) {
	if a.Test {
		return say(true, "Beacons would be saved."), nil
	}
	path, err := config.Save(s.host, savedName, "beacons", s.own)
	return say(true, "Beacons saved to %s.", path), err
}
