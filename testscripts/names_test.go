package testscripts

import (
	"slices"
	"testing"

	"salt/modes/master"
	"salt/modes/minion"
	"salt/state/function"
)

// A registry lets the later of two functions win, so a clash among our own would pass unseen.
func TestBuiltInNamesAreUnique(t *testing.T) {
	onMaster := master.Declarations()
	for kind, modules := range map[string][]function.Module{
		"minion":        minion.Declarations(),
		"orchestration": onMaster.Orchestration,
		"runner":        onMaster.Runners,
		"wheel":         onMaster.Wheel,
	} {
		for _, goos := range []string{"linux", "darwin", "freebsd", "windows"} {
			names := namesOn(goos, modules)
			for i := 1; i < len(names); i++ {
				if names[i] == names[i-1] {
					t.Errorf("on %s, the %s %s is declared twice", goos, kind, names[i])
				}
			}
		}
	}
}

func namesOn(goos string, modules []function.Module) (names []string) {
	for _, module := range modules {
		if !module.Systems.Include(goos) {
			continue
		}
		for _, f := range module.Functions {
			names = append(names, "function "+module.Name+"."+f.Name)
		}
		for _, s := range module.States {
			names = append(names, "state "+module.Name+"."+s.Name)
		}
	}
	slices.Sort(names)
	return names
}
