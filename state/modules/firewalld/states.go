package firewalld

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// work is what a state has to do. Each command is the options for one call of firewall-cmd.
type work struct {
	name     string
	scope    string // the option that names the zone or the service
	commands [][]string
	// afterReload needs the zone to be loaded.
	afterReload [][]string
	changes     *value.Dict
}

func change(before, after value.Value) *value.Dict { return value.NewDict("old", before, "new", after) }

// list is one of the lists that a zone or a service has.
type list struct {
	key    string // in the changes
	option string // as in --add-OPTION
	have   []string
	wanted []string
	prune  bool
}

// essence is the same for the spellings of one item. firewalld quotes and reorders the parts of a rich rule.
func essence(item string) string {
	var parts []string
	element := ""
	for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", `'`, "").Replace(item)) {
		switch {
		case word == "priority=0":
		case strings.EqualFold(word, "not"):
			parts = append(parts, element+".not")
		case strings.Contains(word, "="):
			parts = append(parts, element+"."+word)
		default:
			element, parts = word, append(parts, word)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func lacking(items, from []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		return slices.ContainsFunc(from, func(other string) bool { return essence(other) == essence(item) })
	})
}

func (w *work) reconcile(l list) {
	before := len(w.commands)
	each := func(verb string, items []string) {
		if len(items) == 0 {
			return
		}
		command := []string{permanent, w.scope}
		for _, item := range items {
			command = append(command, "--"+verb+"-"+l.option+"="+item)
		}
		w.commands = append(w.commands, command)
	}
	missing, surplus := lacking(l.wanted, l.have), lacking(l.have, l.wanted)
	if l.option == "port" {
		missing, surplus = uncovered(l.wanted, l.have), uncovered(l.have, l.wanted)
	}
	if l.prune {
		each("remove", surplus)
	}
	if l.option == "interface" || l.option == "source" { // these leave the zone that they are in
		for _, item := range missing {
			each("change", []string{item})
		}
	} else {
		each("add", missing)
	}
	if len(w.commands) > before {
		w.changes.Set(l.key, change(value.Strings(l.have), value.Strings(l.wanted)))
	}
}

func (w *work) plan(env *function.Env) function.Plan {
	if w.changes.Len() == 0 {
		return function.Unchanged("'%s' is already in the desired state.", w.name)
	}
	apply := func(ctx context.Context) (function.Outcome, error) {
		var failure error
		for _, command := range w.commands {
			failure = errors.Join(failure, runStrictly(ctx, env, command))
		}
		// What did succeed is loaded too, or the next run would find it in the config and never load it.
		for _, command := range append([][]string{{"--reload"}}, w.afterReload...) {
			failure = errors.Join(failure, runStrictly(ctx, env, command))
		}
		return function.Done("'"+w.name+"' was configured.", w.changes), failure
	}
	return function.Pending("Configuration for '"+w.name+"' will change.", w.changes, apply)
}

// runStrictly fails if any one of several items does: firewall-cmd then only warns.
func runStrictly(ctx context.Context, env *function.Env, options []string) error {
	command := proc.Command{Argv: append([]string{"firewall-cmd"}, options...), Env: []string{"LC_ALL=C"}}
	result, err := env.Proc.Check(ctx, command)
	if err == nil && slices.ContainsFunc(strings.Split(result.Stderr, "\n"), isRefusal) {
		err = errors.New(strings.TrimSpace(result.Stderr))
	}
	return err
}

// isRefusal reports a warning with any of firewalld's codes but those that mean that there was nothing to do.
func isRefusal(line string) bool {
	rest, warns := strings.CutPrefix(line, "Warning: ")
	code, _, _ := strings.Cut(rest, ":")
	harmless := []string{"ALREADY_ENABLED", "NOT_ENABLED", "ZONE_ALREADY_SET", "ALREADY_SET"}
	return warns && code == strings.ToUpper(code) && !slices.Contains(harmless, code)
}

type zoneArgs struct {
	Name            string   `arg:"name,required" doc:"The zone."`
	BlockICMP       []string `arg:"block_icmp" doc:"ICMP types to block."`
	PruneICMP       bool     `arg:"prune_block_icmp" doc:"Block no others."`
	Default         bool     `arg:"default" doc:"Make it the default zone."`
	Masquerade      *bool    `arg:"masquerade" doc:"Whether to masquerade."`
	Ports           []string `arg:"ports" doc:"Ports to open, such as 22/tcp."`
	PrunePorts      bool     `arg:"prune_ports" doc:"Close the others."`
	Forwards        []string `arg:"port_fwd" doc:"Ports to forward, each as port:to_port:protocol, and perhaps :address."`
	PruneForwards   bool     `arg:"prune_port_fwd" doc:"Forward no others."`
	Services        []string `arg:"services" doc:"Services to allow."`
	PruneServices   bool     `arg:"prune_services" doc:"Allow no others."`
	Interfaces      []string `arg:"interfaces" doc:"Interfaces to bind to the zone."`
	PruneInterfaces bool     `arg:"prune_interfaces" doc:"Bind no others."`
	Sources         []string `arg:"sources" doc:"Addresses or networks to bind to the zone."`
	PruneSources    bool     `arg:"prune_sources" doc:"Bind no others."`
	RichRules       []string `arg:"rich_rules" doc:"Rich rules to have."`
	PruneRichRules  bool     `arg:"prune_rich_rules" doc:"Have no others."`
}

func (a zoneArgs) forwards() (texts []string, _ error) {
	for _, given := range a.Forwards {
		parts := strings.SplitN(given, ":", 4)
		if len(parts) < 3 {
			return nil, fmt.Errorf("port_fwd must be port:to_port:protocol, and perhaps :address, not '%s'", given)
		}
		parts = append(parts, "")
		texts = append(texts, forwarding{parts[0], parts[1], parts[2], parts[3]}.String())
	}
	return texts, nil
}

func planZone(ctx context.Context, env *function.Env, a zoneArgs) (function.Plan, error) {
	forwards, invalid := a.forwards()
	zone, err := describe(ctx, env, "zone", a.Name)
	if err := cmp.Or(invalid, err); err != nil {
		return function.Plan{}, err
	}
	w := work{name: a.Name, scope: "--zone=" + a.Name, changes: value.NewDict()}
	if zone == nil {
		w.commands = append(w.commands, []string{permanent, "--new-zone=" + a.Name})
		w.changes.Set(a.Name, change(nil, a.Name))
	}
	for _, l := range []list{
		{"icmp_types", "icmp-block", zone["icmp-blocks"], a.BlockICMP, a.PruneICMP},
		{"ports", "port", zone["ports"], a.Ports, a.PrunePorts},
		{"port_fwd", "forward-port", zone["forward-ports"], forwards, a.PruneForwards},
		{"services", "service", zone["services"], a.Services, a.PruneServices},
		{"interfaces", "interface", zone["interfaces"], a.Interfaces, a.PruneInterfaces},
		{"sources", "source", zone["sources"], a.Sources, a.PruneSources},
		{"rich_rules", "rich-rule", zone["rich rules"], a.RichRules, a.PruneRichRules},
	} {
		w.reconcile(l)
	}
	if masquerades := slices.Contains(zone["masquerade"], "yes"); a.Masquerade != nil && *a.Masquerade != masquerades {
		option, report := "--add-masquerade", "Masquerading successfully set."
		if masquerades {
			option, report = "--remove-masquerade", "Masquerading successfully disabled."
		}
		w.commands = append(w.commands, []string{permanent, w.scope, option})
		w.changes.Set("masquerade", change(masquerades, report))
	}
	if a.Default {
		current, err := run(ctx, env, "--get-default-zone")
		if err != nil {
			return function.Plan{}, err
		}
		if current != a.Name {
			w.afterReload = [][]string{{"--set-default-zone=" + a.Name}}
			w.changes.Set("default", change(current, a.Name))
		}
	}
	return w.plan(env), nil
}

func planService(ctx context.Context, env *function.Env, a struct {
	Name      string   `arg:"name,required" doc:"The service."`
	Ports     []string `arg:"ports" doc:"Its ports, such as 4505/tcp."`
	Protocols []string `arg:"protocols" doc:"Its protocols, such as igmp."`
}) (function.Plan, error) {
	service, err := describe(ctx, env, "service", a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	w := work{name: a.Name, scope: "--service=" + a.Name, changes: value.NewDict()}
	if service == nil {
		w.commands = append(w.commands, []string{permanent, "--new-service=" + a.Name})
		w.changes.Set(a.Name, change(nil, a.Name))
	}
	w.reconcile(list{"ports", "port", service["ports"], a.Ports, true})
	w.reconcile(list{"protocols", "protocol", service["protocols"], a.Protocols, true})
	return w.plan(env), nil
}
