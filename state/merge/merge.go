// Package merge holds Salt's strategies for laying one dict over another.
package merge

import (
	"fmt"
	"slices"
	"strings"

	"salt/state/value"
)

// Strategy names a way to merge.
type Strategy string

// The strategies.
const (
	Recurse   Strategy = "recurse"   // dicts merge at every depth
	Overwrite Strategy = "overwrite" // a top-level key is replaced whole
	Aggregate Strategy = "aggregate" // only what yamlex tagged is merged
	List      Strategy = "list"      // both values of a shared key are kept, as a list
	None      Strategy = "none"      // Recurse, but lists never merge
)

// Named returns a strategy by its name in the config. "smart" chooses by the renderer pipeline.
func Named(name, renderer string) (Strategy, error) {
	switch strategy := Strategy(name); strategy {
	case Recurse, Overwrite, Aggregate, List, None:
		return strategy, nil
	case "smart", "":
		if strings.HasSuffix(renderer, "yamlex") || strings.HasPrefix(renderer, "yamlex_") {
			return Aggregate, nil
		}
		return Recurse, nil
	}
	return "", fmt.Errorf("the merge strategy '%s' is unknown; use smart, recurse, overwrite, aggregate, list or none", name)
}

// Merger merges by one strategy.
type Merger struct {
	Strategy   Strategy
	Lists      bool       // a list gains items instead of being replaced
	Aggregates Aggregates // needed for the strategy Aggregate
}

// Merge lays over on under, and returns the result. It may change under, and shares parts of over.
func (m Merger) Merge(under, over *value.Dict) *value.Dict {
	switch m.Strategy {
	case Overwrite:
		under.Update(over)
	case List:
		for key, v := range under.All() {
			if other, shared := over.Lookup(key); shared {
				under.Set(key, value.NewList(v, other))
			}
		}
	case Aggregate:
		for key, v := range over.All() {
			under.Set(key, m.Aggregates.Merge(under.Get(key), v))
		}
	default:
		value.Merge(under, over, m.Lists && m.Strategy != None)
	}
	return under
}

// Aggregates is the set of dicts and lists that were tagged !aggregate.
type Aggregates map[value.Value]bool

// Mark adds v to the set and returns it. Anything but a dict or list first becomes a list.
func (a Aggregates) Mark(v value.Value) value.Value {
	switch v.(type) {
	case *value.Dict, *value.List:
	default:
		v = value.NewList(value.Listify(v)...)
	}
	a[v] = true
	return v
}

// Merge joins two values if both are marked, and otherwise prefers over. It changes neither.
func (a Aggregates) Merge(under, over value.Value) value.Value { return a.merge(under, over, 0) }

func (a Aggregates) merge(under, over value.Value, depth int) value.Value {
	switch over := over.(type) {
	case *value.List:
		if under, ok := under.(*value.List); ok && a[under] && a[over] {
			added := slices.DeleteFunc(slices.Clone(over.Items), value.SetOf(under.Items).Has)
			return a.Mark(value.NewList(slices.Concat(under.Items, added)...))
		}
	case *value.Dict:
		under, ok := under.(*value.Dict)
		if !ok || depth > value.MaxDepth {
			break
		}
		merged := over.Copy()
		if a[under] && a[over] {
			merged = under.Copy()
		}
		for key, v := range over.All() {
			merged.Set(key, a.merge(under.Get(key), v, depth+1))
		}
		a[merged] = a[over]
		return merged
	}
	return over
}
