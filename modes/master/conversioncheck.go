package master

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"salt/state/value"
)

// highstate is state.show_highstate by way of JSON: by id, by module, a list of the function and its arguments.
type highstate map[string]map[string]json.RawMessage

// compare finds where our minion, run once with a cache of its own, would not do what the Python one does.
func (c *conversion) compare(ctx context.Context, program string) error {
	ask := func(into any, words ...string) error {
		command := []string{program, "call", "-c", c.configDir, "--cachedir", path.Join(path.Dir(program), "cache"), "--out=json"}
		text, err := c.run(ctx, append(command, words...)...)
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(text), &struct{ Local any }{into})
	}
	var states, functions []string
	var synced json.RawMessage
	// These also show that it can reach the master, which force does not excuse.
	if err := ask(&synced, "saltutil.sync_all"); err != nil {
		return err
	}
	if err := ask(&states, "sys.list_state_functions"); err != nil {
		return err
	}
	if err := ask(&functions, "sys.list_functions"); err != nil {
		return err
	}
	var theirs, ours highstate
	if err := c.callInto(ctx, &theirs, "state.show_highstate", nil); err != nil {
		c.differences = append(c.differences, "the Python minion cannot compile its highstate: "+err.Error())
	} else if err := ask(&ours, "state.show_highstate"); err != nil {
		c.differences = append(c.differences, "our minion cannot compile the highstate: "+err.Error())
	} else {
		c.differences = append(theirs.differences(ours), theirs.lacks(states, functions)...)
	}
	var schedule map[string]struct{ Function json.RawMessage }
	if c.callInto(ctx, &schedule, "schedule.list", value.NewDict("return_yaml", false)) != nil {
		return nil //nolint:nilerr // an empty schedule has another form
	}
	for _, job := range slices.Sorted(maps.Keys(schedule)) {
		var name string
		if json.Unmarshal(schedule[job].Function, &name) == nil && !slices.Contains(functions, name) {
			c.differences = append(c.differences, fmt.Sprintf("the scheduled job %s needs %s, which is missing", job, name))
		}
	}
	return nil
}

func (c *conversion) callInto(ctx context.Context, into any, name string, kwargs *value.Dict) error {
	result, err := c.call(ctx, name, kwargs)
	if err != nil {
		return err
	}
	text, err := value.JSON(result, value.JSONStyle{})
	if err != nil || json.Unmarshal([]byte(text), into) != nil {
		return fmt.Errorf("%s gave %.2000s", name, value.Str(result))
	}
	return nil
}

func (h highstate) differences(ours highstate) (found []string) {
	for id, declaration := range h {
		if ours[id] == nil {
			found = append(found, id+" is declared only for the Python minion")
			continue
		}
		modules := maps.Clone(declaration)
		maps.Copy(modules, ours[id])
		for module := range modules {
			if !sameJSON(declaration[module], ours[id][module]) {
				found = append(found, fmt.Sprintf("%s: %s is %.500s for the Python minion, and %.500s for ours",
					id, module, compact(declaration[module]), compact(ours[id][module])))
			}
		}
	}
	for id := range ours {
		if h[id] == nil {
			found = append(found, id+" is declared only for our minion")
		}
	}
	slices.Sort(found)
	return found
}

func sameJSON(a, b json.RawMessage) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

func compact(text json.RawMessage) []byte {
	short, _ := json.Marshal(text) // it was decoded as JSON, or is nil
	return short
}

// lacks lists the states, and the functions of module.run, that are not among ours.
func (h highstate) lacks(states, functions []string) (found []string) {
	for id, declaration := range h {
		need := func(name string, among []string) {
			if !slices.Contains(among, name) {
				found = append(found, fmt.Sprintf("%s needs %s, which is missing", id, name))
			}
		}
		for module, body := range declaration {
			var items []json.RawMessage
			_ = json.Unmarshal(body, &items) // __sls__ and __env__ are no lists
			for _, item := range items {
				var name string
				var argument map[string]json.RawMessage
				if json.Unmarshal(item, &name) == nil {
					need(module+"."+name, states)
				} else if module == "module" && json.Unmarshal(item, &argument) == nil {
					for key := range argument {
						if strings.Contains(key, ".") {
							need(key, functions)
						}
					}
				}
			}
		}
	}
	slices.Sort(found)
	return found
}
