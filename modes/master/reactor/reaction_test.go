package reactor

import (
	"strings"
	"testing"

	"salt/state/yaml"
)

func TestReactionsTakeTheirOrderAndAFaultyOneStopsNoOther(t *testing.T) {
	rendered, err := yaml.Load(`
g: {runner.x: [order: last]}
f: {runner.x: [order: -1]}
d: runner.x
faulty: {runner.x: [kwarg: text]}
e: {runner: [x]}
c: {runner.x: [order: 10]}
b: {runner.x: [order: 2]}
a: {runner.x: [order: first]}
`)
	if err != nil {
		t.Fatal(err)
	}
	reactions, err := parse(rendered)
	ids := ""
	for _, re := range reactions {
		ids += re.id
	}
	if ids != "abcdefg" || err == nil || !strings.HasPrefix(err.Error(), "faulty: ") {
		t.Errorf("got %s, %v", ids, err)
	}
}
