package grains

import (
	"cmp"
	"runtime"
	"strings"

	"salt/state/machine"
	"salt/state/value"
)

func processors() *value.Dict {
	found := machine.ReadProcessors()
	return value.NewDict(
		"num_cpus", cmp.Or(found.Count, runtime.NumCPU()),
		"cpu_model", cmp.Or(found.Model, "Unknown"),
		"cpu_flags", value.Strings(found.Flags),
	)
}

func memory() *value.Dict {
	figures, err := machine.Memory()
	if err != nil {
		return nil
	}
	return value.NewDict("mem_total", figures.Get("MemTotal")/1024, "swap_total", figures.Get("SwapTotal")/1024)
}

func disks() *value.Dict {
	all, solid := value.NewList(), value.NewList()
	for _, name := range entries("/sys/block") {
		if strings.HasPrefix(name, "loop") || strings.HasPrefix(name, "ram") || !exists("/sys/block/"+name+"/device") {
			continue
		}
		all.Append(name)
		if read("/sys/block/"+name+"/queue/rotational") == "0" {
			solid.Append(name)
		}
	}
	return value.NewDict("disks", all, "ssds", solid)
}

// graphics gives a model by its PCI id, since naming it would take the PCI database.
func graphics(opts *value.Dict) *value.Dict {
	if opts.Get("enable_gpu_grains") == false {
		return nil
	}
	const devices, displayClass = "/sys/bus/pci/devices/", "0x03"
	gpus := value.NewList()
	for _, name := range entries(devices) {
		if strings.HasPrefix(read(devices+name+"/class"), displayClass) {
			vendor := map[string]string{
				"0x10de": "nvidia", "0x1002": "amd", "0x8086": "intel", "0x1013": "cirrus logic",
				"0x15ad": "vmware", "0x102b": "matrox", "0x1a03": "aspeed",
			}[read(devices+name+"/vendor")]
			model := "Device " + strings.TrimPrefix(read(devices+name+"/device"), "0x")
			gpus.Append(value.NewDict("vendor", cmp.Or(vendor, "unknown"), "model", model))
		}
	}
	return value.NewDict("num_gpus", len(gpus.Items), "gpus", gpus)
}

const dmi = "/sys/class/dmi/id/"

func firmware() *value.Dict {
	grains := value.NewDict()
	if !exists(dmi) {
		if model, serial := machine.Board(); model != "" {
			grains.Set("productname", model)
			grains.Set("serialnumber", serial)
		}
		return grains
	}
	for name, file := range map[string]string{
		"biosversion": "bios_version", "biosvendor": "bios_vendor", "biosreleasedate": "bios_date", "boardname": "board_name",
		"productname": "product_name", "manufacturer": "sys_vendor", "serialnumber": "product_serial",
	} {
		grains.Set(name, strings.ToValidUTF8(read(dmi+file), "\uFFFD"))
	}
	grains.Set("uuid", strings.ToLower(read(dmi+"product_uuid")))
	return grains
}

func virtualisation() *value.Dict {
	if runtime.GOOS != "linux" {
		return nil
	}
	if kind := container(); kind != "" {
		return value.NewDict("virtual", "container", "virtual_subtype", kind)
	}
	maker := read(dmi+"sys_vendor") + " " + read(dmi+"product_name") + " " + read("/sys/hypervisor/type")
	if name := hypervisor(maker); name != "" {
		return value.NewDict("virtual", name)
	}
	if strings.Contains(read("/sys/devices/system/clocksource/clocksource0/available_clocksource"), "kvm-clock") {
		return value.NewDict("virtual", "kvm")
	}
	return value.NewDict("virtual", "physical")
}

func container() string {
	kind := read("/run/systemd/container")
	switch {
	case kind == "docker" || exists("/.dockerenv"):
		return "Docker"
	case kind == "podman" || exists("/run/.containerenv"):
		return "Podman"
	case strings.HasPrefix(kind, "lxc") || exists("/dev/lxd"):
		return "LXC"
	}
	return kind
}

// hypervisor names the one that a machine's maker and product point to, or is "".
func hypervisor(maker string) string {
	for _, known := range [][2]string{
		{"vmware", "VMware"}, {"virtualbox", "VirtualBox"}, {"xen", "xen"}, {"parallels", "Parallels"}, {"bhyve", "bhyve"},
		{"microsoft corporation virtual machine", "HyperV"}, {"google compute", "gce"}, {"amazon ec2", "Nitro"},
		{"qemu", "kvm"}, {"kvm", "kvm"}, {"openstack", "kvm"},
	} {
		if strings.Contains(strings.ToLower(maker), known[0]) {
			return known[1]
		}
	}
	return ""
}
