package winreg

import (
	"strings"

	"salt/state/value"
)

// variablesOf is the key that environ's "permanent" names: HKLM, or else the user's own.
func variablesOf(permanent value.Value) key {
	if strings.EqualFold(value.Str(permanent), "HKLM") {
		return machineVariables()
	}
	return key{hive: "HKCU", path: "Environment"}
}

// Variable returns a permanent variable's text, or None.
func Variable(permanent value.Value, name string) (value.Value, error) {
	d, exists, err := variablesOf(permanent).read(name)
	if !exists {
		return nil, err
	}
	return d.Value(), nil
}

// SetVariables makes variables permanent, and removes those that are None.
func SetVariables(permanent value.Value, variables *value.Dict) (err error) {
	defer broadcast()
	for name, v := range variables.All() {
		if written, isText := v.(string); !isText {
			_, err = variablesOf(permanent).erase(value.Str(name))
		} else if strings.Contains(written, "%") {
			err = variablesOf(permanent).write(value.Str(name), datum{expandable, wide(written)})
		} else {
			err = variablesOf(permanent).write(value.Str(name), datum{text, wide(written)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
