package firewalld

import (
	"context"
	"maps"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

type lasting struct {
	Permanent bool `arg:"permanent" default:"true" doc:"Concern the permanent config, and not the one that is loaded."`
}

func (l lasting) run(ctx context.Context, env *function.Env, zone string, options ...string) (string, error) {
	if zone != "" {
		options = append(options, "--zone="+zone)
	}
	if l.Permanent {
		options = append(options, permanent)
	}
	return run(ctx, env, options...)
}

func generalFunctions() []function.Function {
	return []function.Function{
		readOnly(plain("version", "Return the version of firewalld.", "--version")),
		readOnly(plain("default_zone", "Return the default zone.", "--get-default-zone")),
		plain("reload_rules", "Load the permanent config.", "--reload"),
		plain("make_permanent", "Make the config that is loaded the permanent one.", "--runtime-to-permanent"),
		names("get_zones", "List the zones.", "--get-zones"),
		names("get_services", "List the services that are defined.", "--get-services"),
		names("get_icmp_types", "List the ICMP types.", "--get-icmptypes"),
		function.Query("list_zones", "Describe every zone.", listZones),
		function.Query("list_all", "Describe a zone.", listAll),
		definer("new_zone", "Make a zone.", "--new-zone"),
		definer("delete_zone", "Remove a zone.", "--delete-zone"),
		definer("new_service", "Define a service.", "--new-service"),
		definer("delete_service", "Remove a service's definition.", "--delete-service"),
		function.Define("set_default_zone", "Choose the default zone.", setDefaultZone),
		serviceLister("get_service_ports", "List a service's ports.", "--get-ports"),
		serviceLister("get_service_protocols", "List a service's protocols.", "--get-protocols"),
		serviceChanger("add_service_port", "Add a port to a service.", "--add-port"),
		serviceChanger("remove_service_port", "Take a port from a service.", "--remove-port"),
		serviceChanger("add_service_protocol", "Add a protocol to a service.", "--add-protocol"),
		serviceChanger("remove_service_protocol", "Take a protocol from a service.", "--remove-protocol"),
	}
}

func zoneFunctions() []function.Function {
	return []function.Function{
		lister("list_services", "List the services that a zone allows.", "--list-services", strings.Fields),
		lister("list_ports", "List a zone's open ports.", "--list-ports", strings.Fields),
		lister("list_icmp_block", "List the ICMP types that a zone blocks.", "--list-icmp-blocks", strings.Fields),
		lister("get_interfaces", "List a zone's interfaces.", "--list-interfaces", strings.Fields),
		lister("get_sources", "List a zone's sources.", "--list-sources", strings.Fields),
		lister("get_rich_rules", "List a zone's rich rules.", "--list-rich-rules", linefile.Split),
		lister("list_port_fwd", "List the ports that a zone forwards.", "--list-forward-ports", describeForwards),
		function.Query("get_masquerade", "Say whether a zone masquerades.", masquerades),
		switcher("add_masquerade", "Have a zone masquerade.", "--add-masquerade"),
		switcher("remove_masquerade", "Have a zone not masquerade.", "--remove-masquerade"),
		allower("add_service", "Allow a service in a zone.", "--add-service"),
		allower("remove_service", "Stop allowing a service in a zone.", "--remove-service"),
		changer("add_port", "Open a port.", "--add-port"),
		changer("remove_port", "Close a port.", "--remove-port"),
		changer("block_icmp", "Block an ICMP type.", "--add-icmp-block"),
		changer("allow_icmp", "Stop blocking an ICMP type.", "--remove-icmp-block"),
		changer("add_interface", "Bind an interface to a zone.", "--add-interface"),
		changer("change_interface", "Move an interface to a zone.", "--change-interface"),
		changer("remove_interface", "Take an interface from a zone.", "--remove-interface"),
		changer("add_source", "Bind an address or a network to a zone.", "--add-source"),
		changer("remove_source", "Take one from a zone.", "--remove-source"),
		changer("add_rich_rule", "Add a rich rule.", "--add-rich-rule"),
		changer("remove_rich_rule", "Remove a rich rule.", "--remove-rich-rule"),
		forwarder("add_port_fwd", "Forward a port.", "--add-forward-port"),
		forwarder("remove_port_fwd", "Stop forwarding a port.", "--remove-forward-port"),
	}
}

func readOnly(f function.Function) function.Function {
	f.ReadOnly = true
	return f
}

func plain(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
		return run(ctx, env, option)
	})
}

func names(name, doc, option string) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, a lasting) ([]string, error) {
		out, err := a.run(ctx, env, "", option)
		return strings.Fields(out), err
	})
}

// describeZones gives each zone's settings a list of one text, or of its further lines, as Salt does.
func describeZones(text string) *value.Dict {
	zones := value.NewDict()
	for part := range strings.SplitSeq(text, "\n\n") {
		heading, _, _ := strings.Cut(strings.TrimSpace(part), "\n")
		settings, found := value.NewDict(), parseInfo(part)
		for _, key := range slices.Sorted(maps.Keys(found)) {
			items := found[key]
			if len(items) == 0 || key != "rich rules" && key != "forward-ports" {
				items = []string{strings.Join(items, " ")}
			}
			settings.Set(key, value.Strings(items))
		}
		zones.Set(heading, settings)
	}
	return zones
}

func listZones(ctx context.Context, env *function.Env, a lasting) (*value.Dict, error) {
	out, err := a.run(ctx, env, "", "--list-all-zones")
	return describeZones(out), err
}

type anyZone struct {
	Zone string `arg:"zone" doc:"The zone; the default one by default."`
	lasting
}

func listAll(ctx context.Context, env *function.Env, a anyZone) (*value.Dict, error) {
	out, err := a.run(ctx, env, a.Zone, "--list-all")
	return describeZones(out), err
}

func masquerades(ctx context.Context, env *function.Env, a anyZone) (bool, error) {
	out, err := a.run(ctx, env, a.Zone, "--list-all")
	return slices.Contains(parseInfo(out)["masquerade"], "yes"), err
}

func lister[T any](name, doc, option string, parse func(string) []T) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, a anyZone) ([]T, error) {
		out, err := a.run(ctx, env, a.Zone, option)
		return parse(out), err
	})
}

func describeForwards(out string) (described []*value.Dict) {
	for text := range strings.FieldsSeq(out) {
		described = append(described, parseForwarding(text).describe())
	}
	return described
}

func switcher(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a anyZone) (string, error) {
		return a.run(ctx, env, a.Zone, option)
	})
}

type serviceName struct {
	Service string `arg:"service,required" doc:"The service."`
}

func allower(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		serviceName
		anyZone
	}) (string, error) {
		return a.run(ctx, env, a.Zone, option+"="+a.Service)
	})
}

type zoneName struct {
	Zone string `arg:"zone,required" doc:"The zone."`
}

type forcing struct {
	Masquerade bool `arg:"force_masquerade,unsupported"`
}

func changer(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		zoneName
		Item string `arg:"item,required,alias=port,alias=icmp,alias=interface,alias=source,alias=rule" doc:"What to add or remove."`
		lasting
		forcing
	}) (string, error) {
		return a.run(ctx, env, a.Zone, option+"="+a.Item)
	})
}

func forwarder(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		zoneName
		Port     string `arg:"src,required" doc:"The port."`
		To       string `arg:"dest,required" doc:"The port to forward it to."`
		Protocol string `arg:"proto" default:"tcp" doc:"The protocol."`
		Address  string `arg:"dstaddr" doc:"The address to forward it to."`
		lasting
		forcing
	}) (string, error) {
		return a.run(ctx, env, a.Zone, option+"="+forwarding{a.Port, a.To, a.Protocol, a.Address}.String())
	})
}

func definer(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		Name   string `arg:"name,required,alias=zone" doc:"Its name."`
		Reload bool   `arg:"restart" default:"true" doc:"Load the permanent config afterwards."`
	}) (string, error) {
		out, err := run(ctx, env, permanent, option+"="+a.Name)
		if err != nil || !a.Reload {
			return out, err
		}
		return run(ctx, env, "--reload")
	})
}

func setDefaultZone(ctx context.Context, env *function.Env, a zoneName) (string, error) {
	return run(ctx, env, "--set-default-zone="+a.Zone)
}

func serviceLister(name, doc, option string) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, a serviceName) ([]string, error) {
		out, err := run(ctx, env, permanent, "--service="+a.Service, option)
		return strings.Fields(out), err
	})
}

func serviceChanger(name, doc, option string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		serviceName
		Item string `arg:"port,required,alias=protocol" doc:"The port or the protocol."`
	}) (string, error) {
		return run(ctx, env, permanent, "--service="+a.Service, option+"="+a.Item)
	})
}
