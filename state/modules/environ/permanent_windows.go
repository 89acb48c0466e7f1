package environ

import (
	"errors"

	"salt/state/modules/windows/winreg"
	"salt/state/value"
)

// lasts reports whether the registry already holds the variable, if it is meant to.
func (o options) lasts(name string, wanted value.Value) bool {
	if !value.Truthy(o.Permanent) {
		return true
	}
	stored, err := winreg.Variable(o.Permanent, name)
	return err == nil && stored == wanted
}

func (o options) persist(wanted *value.Dict) error {
	switch {
	case !value.Truthy(o.Permanent):
		return nil
	case o.ClearAll:
		return errors.New("'clear_all' with 'permanent' would empty the machine's own variables")
	}
	return winreg.SetVariables(o.Permanent, wanted)
}
