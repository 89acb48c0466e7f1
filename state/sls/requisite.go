package sls

import (
	"slices"
	"strings"

	"salt/state/value"
)

// Kind is a kind of requisite that orders two states.
type Kind uint8

// The kinds, in Salt's order of precedence when it pulls a state forward.
const (
	OnFail Kind = iota
	OnFailAny
	OnFailAll
	Require
	RequireAny
	OnChanges
	OnChangesAny
	Watch
	WatchAny
	Prereq
	kinds
)

var kindNames = [kinds]string{
	"onfail", "onfail_any", "onfail_all", "require", "require_any",
	"onchanges", "onchanges_any", "watch", "watch_any", "prereq",
}

func (k Kind) String() string { return kindNames[k] }

func kindOf(key string) (Kind, bool) {
	i := slices.Index(kindNames[:], key)
	return Kind(i), i >= 0
}

// isForward reports a requisite that its own state obeys, and that extend adds to.
func isForward(key string) bool {
	_, ordering := kindOf(key)
	return ordering || key == "listen"
}

// isReverse reports a requisite that is handed to the state that it names.
func isReverse(key string) bool {
	switch key {
	case "require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in":
		return true
	}
	return false
}

// IsRequisite reports whether key is a requisite of any form.
func IsRequisite(key string) bool {
	return isForward(key) || isReverse(key) || key == "use" || key == "use_in" || key == "listen_in"
}

// anyModule is the module of a reference that gives only an ID or a name.
const anyModule = "id"

// reference is one entry of a requisite: "module: target", "sls: target" or a bare target.
type reference struct {
	module, target string
	at             place
}

// references reads the entries of a requisite argument.
func (d *declaration) references(a Argument, faults *Faults) []reference {
	items, isList := value.Items(a.Value)
	if !isList && isForward(a.Key) {
		faults.add(a.at, "The %s statement in state '%s' in SLS '%s' needs to be formed as a list", a.Key, d.block.id, d.block.sls)
		return nil
	}
	var found []reference
	if pairs, ok := a.Value.(*value.Dict); ok {
		for i := range pairs.Len() {
			found = d.appendPair(found, pairs, i, a.at.within(pairs, i), faults)
		}
	}
	for i, item := range items {
		at := a.at.within(a.Value, i)
		if target, ok := item.(string); ok {
			found = append(found, reference{anyModule, target, at})
		} else if pair, _ := item.(*value.Dict); pair.Len() == 1 || pair.Len() > 1 && !isForward(a.Key) {
			found = d.appendPair(found, pair, 0, at, faults)
		} else if isForward(a.Key) {
			faults.add(at, "Requisite declaration %s in state %s in SLS %s is not formed as a single key dictionary", value.Str(item), d.block.id, d.block.sls)
		}
	}
	return found
}

func (d *declaration) appendPair(found []reference, pairs *value.Dict, i int, at place, faults *Faults) []reference {
	key, v := pairs.At(i)
	target, isText := v.(string)
	switch module, _, dotted := strings.Cut(value.Str(key), "."); {
	case dotted:
		faults.add(at, "Invalid requisite type '%s' in state '%s', in SLS '%s'. Requisite types must not contain dots, did you mean '%s'?", value.Str(key), d.block.id, d.block.sls, module)
	case isText:
		return append(found, reference{module, target, at})
	case v != nil:
		faults.add(at, "Illegal requisite \"%s\" in state '%s' in SLS '%s': its target must be a string", value.Str(v), d.block.id, d.block.sls)
	}
	return found
}

// RequisiteNames lists the requisites of every form.
func RequisiteNames() []string {
	return append(slices.Clone(kindNames[:]), "listen", "use", "require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in", "listen_in", "use_in")
}
