package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"salt/state/sdb"
	"salt/state/value"
	"salt/state/vault"
)

// lookUp replaces each sdb:// URI. One that is left must never pass for a password, so a master does not start with
// it. Nor does a minion, if it is in one of our own settings; any other it tries again when config.get asks.
func (l *loader) lookUp(opts *value.Dict, ours []value.Value, common *Common) error {
	settled := sdb.Settle(opts, func(placed *value.Dict) { _ = underRoot(placed) }) // load reports its fault
	common.Concealed = settled.Secrets
	for _, key := range slices.Sorted(maps.Keys(settled.Faults)) {
		err := fmt.Errorf("'%s': %w", key, settled.Faults[key])
		early := errors.Is(err, sdb.ErrNoProfile) || errors.Is(err, sdb.ErrNoDriver) ||
			errors.Is(err, vault.ErrNeedsMaster)
		switch {
		case l.Tolerant:
		case opts.Text("__role") == "master" || value.Contains(ours, key):
			return err
		case !early:
			l.warnings = append(l.warnings, "in the config: "+err.Error())
		}
	}
	return nil
}
