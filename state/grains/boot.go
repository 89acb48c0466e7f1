package grains

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"salt/state/machine"
	"salt/state/platform"
	"salt/state/value"
)

func boot() *value.Dict {
	const secureBoot = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	grains := value.NewDict(
		"kernelparams", kernelParameters(machine.KernelCommandLine()),
		"efi", exists("/sys/firmware/efi"), "efi-secure-boot", false,
	)
	if variable, _ := os.ReadFile(secureBoot); bytes.HasSuffix(variable, []byte{1}) {
		grains.Set("efi-secure-boot", true)
	}
	for _, path := range []string{"/etc/machine-id", "/var/lib/dbus/machine-id"} {
		if id := read(path); id != "" {
			grains.Set("machine_id", id)
			break
		}
	}
	return grains
}

func kernelParameters(line string) *value.List {
	parameters, quoted := value.NewList(), false
	for _, word := range strings.FieldsFunc(line, func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == ' ' && !quoted
	}) {
		if name, text, ok := strings.Cut(word, "="); ok {
			parameters.Append(value.Tuple{name, strings.Trim(text, `"`)})
		} else {
			parameters.Append(value.Tuple{name, nil})
		}
	}
	return parameters
}

func initSystem() *value.Dict {
	if runtime.GOOS != "linux" {
		return nil
	}
	grains := value.NewDict("init", initName())
	if number := systemdVersion(); number != "" {
		grains.Set("systemd", value.NewDict("version", number))
	}
	if mode := read("/sys/fs/selinux/enforce"); mode != "" || exists("/usr/sbin/selinuxenabled") {
		enforced := map[string]string{"": "Disabled", "0": "Permissive", "1": "Enforcing"}[mode]
		grains.Set("selinux", value.NewDict("enabled", mode != "", "enforced", enforced))
	}
	return grains
}

func initName() string {
	if exists("/run/systemd/system") {
		return "systemd"
	}
	const first machine.Process = 1
	switch name := first.Name(); name {
	case "runit", "supervisord", "dumb-init", "tini":
		return name
	case "my_init":
		return "runit"
	case "init":
		program := first.Image()
		for _, kind := range []string{"upstart", "sysvinit"} {
			if bytes.Contains(bytes.ToLower(program), []byte(kind)) {
				return kind
			}
		}
	}
	return "unknown"
}

// systemdVersion reads the name of systemd's private library.
func systemdVersion() string {
	architecture := platform.ReadKernel().Architecture
	for _, dir := range []string{"/usr/lib/" + architecture + "-linux-gnu", "/usr/lib64", "/usr/lib", "/lib"} {
		for _, name := range entries(filepath.Join(dir, "systemd")) {
			if rest, ok := strings.CutPrefix(name, "libsystemd-shared-"); ok {
				return rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
			}
		}
	}
	return ""
}
