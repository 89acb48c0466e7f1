package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

type pool struct {
	Subnet    string      `arg:"subnet,keyword" doc:"Its addresses, such as 10.0.1.0/24."`
	Range     string      `arg:"iprange,keyword,alias=ip_range" doc:"Those that containers get by themselves."`
	Gateway   string      `arg:"gateway,keyword" doc:"Its gateway."`
	Auxiliary value.Value `arg:"aux_addresses,keyword,alias=aux_address" doc:"NAME=ADDRESS, for those to keep free."`
}

type networkSpec struct {
	named
	Driver      string      `arg:"driver,keyword" doc:"Such as bridge or macvlan."`
	Options     value.Value `arg:"driver_opts,keyword,alias=options,alias=driver_opt" doc:"The driver's options."`
	Labels      value.Value `arg:"labels,keyword" doc:"Its labels."`
	Internal    bool        `arg:"internal,keyword" doc:"Cut it off from the outside."`
	IPv6        bool        `arg:"enable_ipv6,keyword,alias=ipv6" doc:"Give it IPv6."`
	Attachable  bool        `arg:"attachable,keyword" doc:"Let containers join a swarm's network."`
	Scope       string      `arg:"scope,keyword" doc:"local, global or swarm."`
	Ingress     bool        `arg:"ingress,keyword" doc:"Make it a swarm's routing mesh."`
	IPAM        *value.Dict `arg:"ipam,keyword" doc:"The API's IPAM, in place of the next arguments."`
	IPAMDriver  string      `arg:"ipam_driver,keyword" doc:"What hands out addresses."`
	IPAMOptions value.Value `arg:"ipam_opts,keyword" doc:"Its options."`
	Pools       []pool      `arg:"ipam_pools,keyword" doc:"Several dicts of subnet, iprange and gateway."`
	pool
	Duplicates value.Value `arg:"check_duplicate,keyword" doc:"Has no effect: a name is always checked."`
	Validate   value.Value `arg:"validate_ip_addrs,keyword" doc:"Has no effect: the engine checks addresses."`
	patience
}

// body is the API's form. toMap takes anything.
func (s networkSpec) body() *value.Dict {
	asMap := func(v value.Value) value.Value {
		converted, _ := toMap(v)
		return converted
	}
	pools := value.NewList()
	for _, p := range append([]pool{s.pool}, s.Pools...) {
		one := normal("", value.NewDict("Subnet", p.Subnet, "IPRange", p.Range, "Gateway", p.Gateway,
			"AuxiliaryAddresses", asMap(p.Auxiliary)))
		if one != nil {
			pools.Append(one)
		}
	}
	ipam := value.NewDict("Driver", s.IPAMDriver, "Options", asMap(s.IPAMOptions), "Config", pools)
	return value.NewDict("Name", s.Name, "CheckDuplicate", true, "Driver", s.Driver, "Options", asMap(s.Options),
		"Labels", asMap(s.Labels), "Internal", s.Internal, "EnableIPv6", s.IPv6, "Attachable", s.Attachable,
		"Scope", s.Scope, "Ingress", s.Ingress, "IPAM", cmp.Or(s.IPAM, ipam))
}

// within reports whether all that wanted says is so in present, which may say more.
func within(wanted, present value.Value) bool {
	if dict, ok := wanted.(*value.Dict); ok {
		other, _ := present.(*value.Dict)
		differs := func(key value.Value) bool { return !within(dict.Get(key), other.Get(key)) }
		return !slices.ContainsFunc(dict.Keys(), differs)
	}
	if list, ok := value.Items(wanted); ok {
		return !slices.ContainsFunc(list, func(item value.Value) bool {
			holds := func(other value.Value) bool { return within(item, other) }
			return !slices.ContainsFunc(value.Listify(present), holds)
		})
	}
	return !value.Truthy(wanted) || value.Equal(wanted, present)
}

// differences lets the engine choose what was not said, since making a network anew interrupts its containers.
func (s networkSpec) differences(present *value.Dict) *value.Dict {
	const exact fieldSet = " Labels Internal EnableIPv6 Attachable Ingress "
	differences := value.NewDict()
	for key, wanted := range s.body().All() {
		field := value.Str(key)
		same := within(wanted, present.Get(field))
		if exact.has(field) {
			same = digest(field, wanted) == digest(field, present.Get(field))
		}
		if !same && field != "CheckDuplicate" && field != "Name" {
			differences.Set(field, value.NewDict("old", present.Get(field), "new", wanted))
		}
	}
	return differences
}

func createNetwork(ctx context.Context, env *function.Env, a networkSpec) (*value.Dict, error) {
	return a.engine(env).dict(ctx, post(networks+"/create").with(a.body()))
}

func listNetworks(ctx context.Context, env *function.Env, a struct {
	Names value.Value `arg:"names" doc:"Only these."`
	IDs   value.Value `arg:"ids" doc:"Only those with these ids."`
}) ([]*value.Dict, error) {
	filters := value.NewDict("name", value.NewList(items(a.Names)...), "id", value.NewList(items(a.IDs)...))
	given, _ := normal("", filters).(*value.Dict)
	return engineOf(env).list(ctx, get(networks, "filters", asFilters(given)))
}

func connected(ctx context.Context, env *function.Env, a named) (names []string, err error) {
	network, err := engineOf(env).inspect(ctx, networks, a.Name)
	for id := range network.Dict("Containers").All() {
		names = append(names, network.Dict("Containers").Dict(id).Text("Name"))
	}
	return names, err
}

// members returns a network's containers by name. Stopped ones count, since they could not start without it.
func (e engine) members(ctx context.Context, network string) (*value.Dict, error) {
	entries, err := e.list(ctx, get(containers+"/json", "all", true))
	members := value.NewDict()
	for _, entry := range entries {
		if !entry.Dict("NetworkSettings").Dict("Networks").Has(network) {
			continue
		}
		container, err := e.container(ctx, entry.Text("Id"))
		if err != nil {
			return nil, err
		}
		members.Set(nameOf(container), endpointsOf(container).Dict(network))
	}
	return members, err
}

// dismantle disconnects a network's members, notes them in changes, and removes it.
func (e engine) dismantle(ctx context.Context, network string, members, changes *value.Dict) error {
	for _, name := range value.Texts(members.Keys()) {
		if err := e.disconnect(ctx, network, name); err != nil {
			return fmt.Errorf("Failed to disconnect container '%s': %w", name, err)
		}
		note(changes, "disconnected", name)
	}
	if err := e.do(ctx, remove(networks+"/"+network)); err != nil {
		return fmt.Errorf("Failed to remove network: %w", err)
	}
	return nil
}

func note(changes *value.Dict, key, name string) {
	value.Merge(changes, value.NewDict(key, value.NewList(name)), true)
}

type networkState struct {
	networkSpec
	Containers value.Value `arg:"containers" doc:"Containers to connect."`
	Reconnect  bool        `arg:"reconnect" default:"true" doc:"Keep its containers if it must be made anew."`
}

// remake puts the old network back if the engine refuses the new one, so that a mistake cuts nothing off.
func (a networkState) remake(ctx context.Context, e engine, old, members, changes *value.Dict) error {
	if err := e.dismantle(ctx, a.Name, members, changes); err != nil {
		return err
	}
	faults := []error{e.do(ctx, post(networks+"/create").with(a.body()))}
	failed := faults[0] != nil
	if failed {
		faults = append(faults, e.do(ctx, post(networks+"/create").with(old)))
	} else {
		changes.Set("recreated", true)
	}
	changes.Delete("disconnected")
	for _, name := range value.Texts(members.Keys()) {
		if !failed && (!a.Reconnect || a.Containers != nil && !value.Contains(items(a.Containers), name)) {
			note(changes, "disconnected", name)
			continue
		}
		settings := members.Dict(name).Copy()
		err := e.connect(ctx, a.Name, name, settings)
		if _, fixed := settings.Delete("IPAMConfig"); err != nil && fixed { // its address may not fit any more
			err = e.connect(ctx, a.Name, name, settings)
		}
		if faults = append(faults, err); err == nil {
			note(changes, "reconnected", name)
		}
	}
	return errors.Join(faults...)
}

// newcomers returns the containers that are to be connected, and warns of those that do not exist.
func (a networkState) newcomers(ctx context.Context, e engine, known *value.Dict) (names, warnings []string, _ error) {
	var missing []string
	for _, name := range value.Texts(items(a.Containers)) {
		container, err := e.find(ctx, containers, name)
		switch {
		case err != nil:
			return nil, nil, err
		case container == nil:
			missing = append(missing, name)
		case !known.Has(nameOf(container)):
			names = append(names, name)
		}
	}
	if missing != nil {
		warnings = []string{"The following containers do not exist: " + strings.Join(missing, ", ") + "."}
	}
	return names, warnings, nil
}

func planNetwork(ctx context.Context, env *function.Env, a networkState) (function.Plan, error) {
	e, subject := a.engine(env), "Network '"+a.Name+"'"
	present, err := e.find(ctx, networks, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	members, err := e.members(ctx, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	newcomers, warnings, err := a.newcomers(ctx, e, members)
	outcome := function.Done(subject+" already exists, and is configured as specified", value.NewDict())
	outcome.Warnings = warnings
	would, prepare := "Containers would be connected", func(context.Context) error { return nil }
	switch differences := a.differences(present); {
	case present == nil:
		would, outcome.Comment = "Network will be created", subject+" created"
		prepare = func(ctx context.Context) error {
			if _, err := createNetwork(ctx, env, a.networkSpec); err != nil {
				return fmt.Errorf("Failed to create network '%s': %w", a.Name, err)
			}
			outcome.Changes.Set("created", true)
			return nil
		}
	case differences.Len() > 0:
		would = "Network would be recreated with new config"
		outcome.Comment = subject + " was replaced with updated config"
		outcome.Changes.Set(a.Name, differences)
		prepare = func(ctx context.Context) error {
			return a.remake(context.WithoutCancel(ctx), e, present, members, outcome.Changes)
		}
	case newcomers == nil:
		return function.Plan{Outcome: outcome}, err
	}
	return function.Pending(would, outcome.Changes.Copy(), func(ctx context.Context) (function.Outcome, error) {
		if err := prepare(ctx); err != nil {
			return outcome, err
		}
		for _, name := range newcomers {
			if err := e.connect(ctx, a.Name, name, nil); err != nil {
				return outcome, err
			}
			note(outcome.Changes, "connected", name)
		}
		return outcome, nil
	}), err
}

func planNetworkAbsent(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	e := engineOf(env)
	if present, err := e.find(ctx, networks, a.Name); present == nil {
		return function.Unchanged("Network '%s' already absent", a.Name), err
	}
	would := "Network '" + a.Name + "' will be removed"
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done("Removed network '"+a.Name+"'", value.NewDict())
		members, err := e.members(ctx, a.Name)
		if err == nil {
			err = e.dismantle(ctx, a.Name, members, outcome.Changes)
		}
		if err == nil {
			outcome.Changes.Set("removed", true)
		}
		return outcome, err
	}), nil
}
