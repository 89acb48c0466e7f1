package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/need"
	"salt/state/value"
)

// endpoint is how a container is connected to one network.
type endpoint struct {
	Aliases   value.Value `arg:"aliases,keyword" doc:"Its further names there."`
	Links     value.Value `arg:"links,keyword" doc:"CONTAINER:ALIAS."`
	IPv4      string      `arg:"ipv4_address,keyword" doc:"Its address."`
	IPv6      string      `arg:"ipv6_address,keyword" doc:"Its IPv6 address."`
	LinkLocal value.Value `arg:"link_local_ips,keyword" doc:"Its link-local addresses."`
}

// settings is the API's form. These conversions take anything.
func (p endpoint) settings() *value.Dict {
	aliases, _ := toTexts(p.Aliases)
	links, _ := toJoined(":")(p.Links)
	local, _ := toTexts(p.LinkLocal)
	addresses := value.NewDict("IPv4Address", p.IPv4, "IPv6Address", p.IPv6, "LinkLocalIPs", local)
	settings, _ := normal("", value.NewDict("Aliases", aliases, "Links", links, "IPAMConfig", addresses)).(*value.Dict)
	return settings.Copy()
}

type attachment struct {
	network string
	endpoint
}

// attachments is all of a container's networks. It is nil if nothing was said of them, and they are left alone.
type attachments []attachment

func readAttachments(given value.Value) (attachments, error) {
	if given == nil {
		return nil, nil
	}
	all := attachments{}
	for network, options := range pairs(given, "=").All() {
		one := attachment{network: value.Str(network)}
		if err := bind.Arguments(&one.endpoint, nil, pairs(options, "=")); err != nil {
			return nil, fmt.Errorf("Invalid configuration for network '%v': %w", network, err)
		}
		all = append(all, one)
	}
	return all, nil
}

func (all attachments) check(ctx context.Context, e engine) error {
	for _, one := range all {
		network, err := e.find(ctx, networks, one.network)
		if err != nil {
			return err
		}
		if network == nil {
			const words = "The following networks are not present: %s"
			return need.Missing("docker_network", one.network, words, one.network)
		}
	}
	return nil
}

// endpointsOf returns the settings of each of a container's networks, without the aliases that engines add.
func endpointsOf(container *value.Dict) *value.Dict {
	all, described := value.NewDict(), container.Dict("NetworkSettings").Dict("Networks")
	for network := range described.All() {
		one := described.Dict(network)
		aliases := slices.DeleteFunc(value.Texts(value.Listify(one.Get("Aliases"))), func(alias string) bool {
			return alias == shortID(container) || alias == container.Dict(ownSection).Text("Hostname")
		})
		settings := value.NewDict("Aliases", value.Strings(aliases), "Links", one.Get("Links"))
		settings.Set("IPAMConfig", one.Get("IPAMConfig"))
		kept, _ := normal("", settings).(*value.Dict)
		all.Set(network, kept.Copy())
	}
	return all
}

func (one attachment) holds(container, present *value.Dict) bool {
	wanted := one.settings()
	implied := func(alias string) bool { return alias == container.Dict(ownSection).Text("Hostname") }
	wanted.Set("Aliases", value.Strings(slices.DeleteFunc(value.Texts(value.Listify(wanted.Get("Aliases"))), implied)))
	// Podman reports the address that a container has, and not whether it was asked for.
	actual := container.Dict("NetworkSettings").Dict("Networks").Dict(one.network)
	has := func(asked, key string) bool {
		return asked == "" || actual.Text(key) == "" || actual.Text(key) == asked
	}
	if byPodman(container) && has(one.IPv4, "IPAddress") && has(one.IPv6, "GlobalIPv6Address") {
		wanted.Set("IPAMConfig", present.Get("IPAMConfig"))
	}
	return present != nil && digest("", wanted) == digest("", present)
}

// differences returns the old and the new settings of each network that differs; None for not connected.
func (all attachments) differences(container *value.Dict) *value.Dict {
	present, differences := endpointsOf(container), value.NewDict()
	for _, network := range present.Keys() {
		if all != nil && !slices.ContainsFunc(all, func(one attachment) bool { return one.network == network }) {
			differences.Set(network, value.NewDict("old", present.Get(network), "new", nil))
		}
	}
	for _, one := range all {
		if !one.holds(container, present.Dict(one.network)) {
			differences.Set(one.network, value.NewDict("old", present.Get(one.network), "new", one.settings()))
		}
	}
	return differences
}

// apply returns what it did, in words.
func (all attachments) apply(ctx context.Context, e engine, container *value.Dict) (said []string, err error) {
	differences := all.differences(container)
	// Those to leave come first in differences, and last here, so that the container is never without a network.
	for _, key := range slices.Backward(differences.Keys()) {
		network, before, after := value.Str(key), differences.Dict(key).Dict("old"), differences.Dict(key).Dict("new")
		words := "Reconnected to network 'NAME' with updated configuration"
		if before == nil {
			words = "Connected to network 'NAME'"
		} else if err := e.disconnect(ctx, network, container.Text("Id")); err != nil {
			return said, err
		}
		if after == nil {
			words = "Disconnected from network 'NAME'"
		} else if err := e.connect(ctx, network, container.Text("Id"), after); err != nil {
			return said, err
		}
		said = append(said, strings.Replace(words, "NAME", network, 1))
	}
	return said, nil
}

func (e engine) connect(ctx context.Context, network, container string, settings *value.Dict) error {
	body := value.NewDict("Container", container, "EndpointConfig", settings.Copy())
	return e.do(ctx, post(networks+"/"+network+"/connect").with(body))
}

func (e engine) disconnect(ctx context.Context, network, container string) error {
	return e.do(ctx, post(networks+"/"+network+"/disconnect").with(value.NewDict("Container", container)))
}

type membership struct {
	Container string `arg:"container,required" doc:"The container."`
	Network   string `arg:"net_id,required,alias=network_id" doc:"The network."`
}

func connectContainer(ctx context.Context, env *function.Env, a struct {
	membership
	endpoint
}) (bool, error) {
	return true, engineOf(env).connect(ctx, a.Network, a.Container, a.settings())
}

func disconnectContainer(ctx context.Context, env *function.Env, a membership) (bool, error) {
	return true, engineOf(env).disconnect(ctx, a.Network, a.Container)
}
