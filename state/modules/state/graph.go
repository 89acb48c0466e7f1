package state

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

func graph(ctx context.Context, env *function.Env, a struct {
	Mods   Names  `arg:"mods" doc:"The SLS files. Without any, the highstate."`
	Format string `arg:"format" default:"dot" doc:"dot or mermaid."`
	Options
}) (function.Result, error) {
	draw, known := map[string]func([]string, []arrow) string{"dot": dot, "mermaid": mermaid}[a.Format]
	if !known {
		return function.Result{}, fmt.Errorf("format must be dot or mermaid, not '%s'", a.Format)
	}
	return a.view(ctx, env, func(s *session) (value.Value, error) {
		gather := s.gatherTop
		if len(a.Mods) > 0 {
			gather = func() (*sls.High, error) { return s.gatherNamed(a.Mods) }
		}
		plan, err := s.compile(gather())
		if err != nil {
			return nil, err
		}
		return function.Result{Value: draw(outline(plan)), Outputter: "newline_values_only"}, nil
	})
}

// arrow leads from a state to one that comes after it.
type arrow struct {
	from, to int
	kind     string
}

// outline returns a label for each state, in the order of the run, and the arrows between them.
func outline(plan *sls.Plan) (labels []string, arrows []arrow) {
	nodes := map[*sls.Chunk]int{}
	for _, step := range plan.Steps {
		if step.Probe {
			continue
		}
		label := step.ID + "\n" + step.FullName()
		if step.Name != step.ID {
			label += "\n" + step.Name
		}
		nodes[step.Chunk], labels = len(labels), append(labels, label)
	}
	node := func(step int) int { return nodes[plan.Steps[step].Chunk] }
	for i, step := range plan.Steps {
		for _, r := range plan.Expanded(step) {
			switch {
			case step.Probe || r.Implied:
			case r.Kind == sls.Prereq:
				arrows = append(arrows, arrow{node(i), node(r.Step), r.Kind.String()})
			default:
				arrows = append(arrows, arrow{node(r.Step), node(i), r.Kind.String()})
			}
		}
	}
	for _, listen := range plan.Listens {
		arrows = append(arrows, arrow{node(listen.Target), node(listen.Listener), "listen"})
	}
	return labels, arrows
}

func dot(labels []string, arrows []arrow) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", "", "&", "&amp;")
	var out strings.Builder
	out.WriteString("digraph states {\n  node [shape=box];\n")
	for i, label := range labels {
		fmt.Fprintf(&out, "  s%d [label=\"%s\"];\n", i, escape.Replace(label))
	}
	for _, a := range arrows {
		fmt.Fprintf(&out, "  s%d -> s%d [label=\"%s\"];\n", a.from, a.to, a.kind)
	}
	return out.String() + "}"
}

func mermaid(labels []string, arrows []arrow) string {
	escape := strings.NewReplacer("#", "#35;", `"`, "#quot;", "<", "#lt;", ">", "#gt;", "&", "#amp;", "`", "#96;", "\n", "<br>", "\r", "")
	lines := []string{"flowchart TD"}
	for i, label := range labels {
		lines = append(lines, fmt.Sprintf(`  s%d["%s"]`, i, escape.Replace(label)))
	}
	for _, a := range arrows {
		lines = append(lines, fmt.Sprintf("  s%d -->|%s| s%d", a.from, a.kind, a.to))
	}
	return strings.Join(lines, "\n")
}
