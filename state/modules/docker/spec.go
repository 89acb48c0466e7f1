package docker

import (
	"errors"
	"fmt"
	"strings"

	"salt/state/value"
)

// spec is how a container is configured. The tag salt names each argument's field in the API.
type spec struct {
	process
	resources
	isolation
	connectivity
	storage
	LogDriver  string      `arg:"log_driver,keyword" doc:"Where its output goes."`
	LogOptions value.Value `arg:"log_opt,keyword" doc:"That driver's options."`
	HostConfig *value.Dict `arg:"host_config,keyword" doc:"Further fields of the API's HostConfig."`
	Attached   value.Value `arg:"networks,keyword" doc:"All of its networks, each with any aliases or addresses."`

	Detach     value.Value `arg:"detach,keyword" doc:"Has no effect: a container always runs by itself."`
	Untouched  value.Value `arg:"skip_translate,keyword" doc:"Has no effect: the API's forms are understood too."`
	Collisions value.Value `arg:"ignore_collisions,keyword" doc:"Has no effect: a name wins over its alias."`
	Validate   value.Value `arg:"validate_ip_addrs,keyword" doc:"Has no effect: the engine checks addresses."`
}

// process holds the fields of Config, and the other parts those of HostConfig.
type process struct {
	Cmd         value.Value `arg:"command,keyword,alias=cmd" salt:"Cmd" doc:"Its command."`
	Entrypoint  value.Value `arg:"entrypoint,keyword" salt:"Entrypoint" doc:"What runs the command."`
	Env         value.Value `arg:"environment,keyword,alias=env" salt:"Env" doc:"Its variables."`
	Labels      value.Value `arg:"labels,keyword,alias=label" salt:"Labels" doc:"Its labels."`
	User        string      `arg:"user,keyword" salt:"User" doc:"Who it runs as."`
	WorkingDir  string      `arg:"working_dir,keyword,alias=workdir" salt:"WorkingDir" doc:"Where it starts."`
	Hostname    string      `arg:"hostname,keyword" salt:"Hostname" doc:"Its host name."`
	Domainname  string      `arg:"domainname,keyword" salt:"Domainname" doc:"Its domain."`
	MAC         string      `arg:"mac_address,keyword" salt:"MacAddress" doc:"Its MAC address."`
	Offline     bool        `arg:"network_disabled,keyword" salt:"NetworkDisabled" doc:"Give it no network."`
	Ports       value.Value `arg:"ports,keyword,alias=expose" salt:"ExposedPorts" doc:"Ports that it exposes."`
	Volumes     value.Value `arg:"volumes,keyword,alias=volume" salt:"Volumes" doc:"Paths that are volumes."`
	Tty         bool        `arg:"tty,keyword" salt:"Tty" doc:"Give it a terminal."`
	OpenStdin   bool        `arg:"stdin_open,keyword,alias=interactive" salt:"OpenStdin" doc:"Keep its input open."`
	StopSignal  string      `arg:"stop_signal,keyword" salt:"StopSignal" doc:"The signal that stops it."`
	StopTimeout *int        `arg:"stop_timeout,keyword" salt:"StopTimeout" doc:"Seconds until it is killed."`
	Healthcheck value.Value `arg:"healthcheck,keyword" salt:"Healthcheck" doc:"Its test, with times in nanoseconds."`
}

type resources struct {
	Memory      value.Value `arg:"mem_limit,keyword,alias=memory" salt:"Memory" doc:"Its memory, such as 512m."`
	Reservation value.Value `arg:"mem_reservation,keyword" salt:"MemoryReservation" doc:"A soft limit."`
	Swap        value.Value `arg:"memswap_limit,keyword,alias=memory_swap" salt:"MemorySwap" doc:"With swap."`
	Swappiness  *int        `arg:"mem_swappiness,keyword" salt:"MemorySwappiness" doc:"From 0 to 100."`
	Shm         value.Value `arg:"shm_size,keyword" salt:"ShmSize" doc:"The size of /dev/shm."`
	NoOOMKill   bool        `arg:"oom_kill_disable,keyword" salt:"OomKillDisable" doc:"Spare it the OOM killer."`
	OOMScore    int         `arg:"oom_score_adj,keyword" salt:"OomScoreAdj" doc:"From -1000 to 1000."`
	CPUShares   int         `arg:"cpu_shares,keyword" salt:"CpuShares" doc:"Its weight for CPU time."`
	CPUPeriod   int         `arg:"cpu_period,keyword" salt:"CpuPeriod" doc:"A period, in microseconds."`
	CPUQuota    int         `arg:"cpu_quota,keyword,alias=cpu_group" salt:"CpuQuota" doc:"Its time in each."`
	NanoCPUs    int         `arg:"nano_cpus,keyword" salt:"NanoCpus" doc:"Its CPUs, in billionths."`
	CPUs        string      `arg:"cpuset_cpus,keyword,alias=cpuset" salt:"CpusetCpus" doc:"CPUs that it may use."`
	Nodes       string      `arg:"cpuset_mems,keyword" salt:"CpusetMems" doc:"Memory nodes that it may use."`
	Pids        int         `arg:"pids_limit,keyword" salt:"PidsLimit" doc:"Its most processes."`
	Ulimits     value.Value `arg:"ulimits,keyword,alias=ulimit" salt:"Ulimits" doc:"Such as nofile=1024:2048."`
	IOWeight    int         `arg:"blkio_weight,keyword" salt:"BlkioWeight" doc:"Its weight for I/O."`
	IOWeights   value.Value `arg:"blkio_weight_device,keyword" salt:"BlkioWeightDevice" doc:"DEVICE:WEIGHT."`
	ReadBytes   value.Value `arg:"device_read_bps,keyword" salt:"BlkioDeviceReadBps" doc:"DEVICE:RATE."`
	WriteBytes  value.Value `arg:"device_write_bps,keyword" salt:"BlkioDeviceWriteBps" doc:"DEVICE:RATE."`
	Reads       value.Value `arg:"device_read_iops,keyword" salt:"BlkioDeviceReadIOps" doc:"DEVICE:RATE."`
	Writes      value.Value `arg:"device_write_iops,keyword" salt:"BlkioDeviceWriteIOps" doc:"DEVICE:RATE."`
	Restart     value.Value `arg:"restart_policy,keyword,alias=restart" salt:"RestartPolicy" doc:"Such as always."`
	AutoRemove  bool        `arg:"auto_remove,keyword,alias=rm" salt:"AutoRemove" doc:"Remove it when it stops."`
	Log         *value.Dict `arg:"log_config,keyword" salt:"LogConfig" doc:"A dict of Type and Config."`
}

type isolation struct {
	Privileged bool        `arg:"privileged,keyword" salt:"Privileged" doc:"Give it all of root's powers."`
	CapAdd     value.Value `arg:"cap_add,keyword" salt:"CapAdd" doc:"Capabilities to add."`
	CapDrop    value.Value `arg:"cap_drop,keyword" salt:"CapDrop" doc:"Capabilities to drop."`
	Security   value.Value `arg:"security_opt,keyword,alias=security_opts" salt:"SecurityOpt" doc:"Its options."`
	Groups     value.Value `arg:"group_add,keyword" salt:"GroupAdd" doc:"Further groups."`
	Devices    value.Value `arg:"devices,keyword" salt:"Devices" doc:"HOST[:CONTAINER[:rwm]]."`
	Sysctls    value.Value `arg:"sysctls,keyword,alias=sysctl" salt:"Sysctls" doc:"Kernel settings."`
	IPC        string      `arg:"ipc_mode,keyword,alias=ipc" salt:"IpcMode" doc:"Its IPC namespace."`
	PID        string      `arg:"pid_mode,keyword" salt:"PidMode" doc:"Its process namespace."`
	UTS        string      `arg:"uts_mode,keyword" salt:"UTSMode" doc:"Its host name's namespace."`
	Users      string      `arg:"userns_mode,keyword,alias=user_ns_mode" salt:"UsernsMode" doc:"Its user namespace."`
	Cgroup     string      `arg:"cgroup_parent,keyword" salt:"CgroupParent" doc:"Its parent cgroup."`
	Runtime    string      `arg:"runtime,keyword" salt:"Runtime" doc:"The OCI runtime."`
	Isolation  string      `arg:"isolation,keyword" salt:"Isolation" doc:"On Windows, process or hyperv."`
	Init       *bool       `arg:"init,keyword" salt:"Init" doc:"Run it under a small init."`
}

type connectivity struct {
	Mode       string      `arg:"network_mode,keyword" salt:"NetworkMode" doc:"Such as host, none or a network."`
	Bindings   value.Value `arg:"port_bindings,keyword,alias=publish" salt:"PortBindings" doc:"[[IP:]HOST:]PORT."`
	PublishAll bool        `arg:"publish_all_ports,keyword,alias=publish_all" salt:"PublishAllPorts" doc:"All of them."`
	DNS        value.Value `arg:"dns,keyword" salt:"Dns" doc:"Its name servers."`
	DNSOptions value.Value `arg:"dns_opt,keyword,alias=dns_option" salt:"DnsOptions" doc:"Its resolver's options."`
	DNSSearch  value.Value `arg:"dns_search,keyword" salt:"DnsSearch" doc:"Its search domains."`
	Hosts      value.Value `arg:"extra_hosts,keyword" salt:"ExtraHosts" doc:"NAME:ADDRESS, for its /etc/hosts."`
	Links      value.Value `arg:"links,keyword" salt:"Links" doc:"CONTAINER:ALIAS."`
}

type storage struct {
	Binds        value.Value `arg:"binds,keyword" salt:"Binds" doc:"HOST:CONTAINER[:OPTIONS]."`
	Tmpfs        value.Value `arg:"tmpfs,keyword" salt:"Tmpfs" doc:"Paths in memory, and their options."`
	VolumesFrom  value.Value `arg:"volumes_from,keyword" salt:"VolumesFrom" doc:"Containers to share volumes with."`
	VolumeDriver string      `arg:"volume_driver,keyword" salt:"VolumeDriver" doc:"The driver of its volumes."`
	ReadOnly     bool        `arg:"read_only,keyword" salt:"ReadonlyRootfs" doc:"Make its root read-only."`
	Options      value.Value `arg:"storage_opt,keyword" salt:"StorageOpt" doc:"The storage driver's options."`
}

// The two sections of a container's configuration.
const (
	ownSection  = "Config"
	hostSection = "HostConfig"
)

func converterOf(field string) converter {
	switch field {
	case "Cmd", "Entrypoint":
		return toWords
	case "Env":
		return toJoined("=")
	case "ExtraHosts", "Links":
		return toJoined(":")
	case "Labels", "Sysctls", "StorageOpt", "Tmpfs":
		return toMap
	case "CapAdd", "CapDrop", "SecurityOpt", "GroupAdd", "Dns", "DnsOptions", "DnsSearch", "VolumesFrom":
		return toTexts
	case "Memory", "MemoryReservation", "MemorySwap", "ShmSize":
		return toBytes
	case "BlkioDeviceReadBps", "BlkioDeviceWriteBps", "BlkioDeviceReadIOps", "BlkioDeviceWriteIOps":
		return toDeviceNumbers("Rate")
	}
	return map[string]converter{
		"ExposedPorts": toPorts, "PortBindings": toBindings, "Volumes": toPaths, "Binds": toBinds,
		"RestartPolicy": toRestartPolicy, "Ulimits": toUlimits, "Devices": toDevices,
		"BlkioWeightDevice": toDeviceNumbers("Weight"), "Healthcheck": toHealthcheck,
	}[field]
}

// sections returns every field that we know, under its section, in the API's form.
func (s spec) sections() (*value.Dict, error) {
	own := value.DictFrom(s.process)
	host := value.DictFrom(struct {
		resources
		isolation
		connectivity
		storage
	}{s.resources, s.isolation, s.connectivity, s.storage})
	for _, section := range []*value.Dict{own, host} {
		for _, field := range section.Keys() {
			convert := converterOf(value.Str(field))
			if convert == nil || section.Get(field) == nil {
				continue
			}
			converted, err := convert(section.Get(field))
			if err != nil {
				return nil, fmt.Errorf("Invalid input for the container's %s: %w", field, err)
			}
			section.Set(field, converted)
		}
	}
	if s.PublishAll && value.Truthy(s.Bindings) {
		return nil, errors.New("port_bindings cannot be used when publish_all_ports=True")
	}
	exposed := own.Dict("ExposedPorts").Copy()
	for port := range host.Dict("PortBindings").All() {
		exposed.Set(port, value.NewDict())
	}
	own.Set("ExposedPorts", exposed)
	err := s.addLogging(host)
	host.Update(s.HostConfig)
	return value.NewDict(ownSection, own, hostSection, host), err
}

func (s spec) addLogging(host *value.Dict) error {
	driver, options := s.LogDriver, s.LogOptions
	for key, v := range s.Log.All() {
		if strings.EqualFold(value.Str(key), "Type") {
			driver = value.Str(v)
		} else {
			options = v
		}
	}
	converted, err := toMap(options)
	host.Set("LogConfig", value.NewDict("Type", driver, "Config", converted))
	return err
}

// creation is the body that creates a container of these sections.
func creation(sections *value.Dict, image string) *value.Dict {
	given := func(section string) *value.Dict {
		fields := value.NewDict()
		for field, v := range sections.Dict(section).All() {
			if normal(value.Str(field), v) != nil {
				fields.Set(field, v)
			}
		}
		return fields
	}
	body := given(ownSection)
	if entrypoint := sections.Dict(ownSection).Get("Entrypoint"); entrypoint != nil && !value.Truthy(entrypoint) {
		body.Set("Entrypoint", value.NewList("")) // the API's way to say none, not the image's
	}
	body.Update(value.NewDict("Image", image, hostSection, given(hostSection)))
	return body
}
