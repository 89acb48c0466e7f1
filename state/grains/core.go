package grains

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/adler32"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"salt/state/account"
	"salt/state/platform"
	"salt/state/value"
	"salt/state/version"
)

func coreGroups(opts *value.Dict) []group {
	network := newNetwork(opts)
	return forThisSystem([]group{
		{" id master server_id append_domain opts saltversion saltversioninfo saltrelease saltpath ",
			func() *value.Dict { return identity(opts) }},
		{" cwd path systempath shell pid uid gid locale_info ", process},
		{" username groupname ", owner},
		{" pythonversion pythonexecutable ", python},
		{" kernel nodename kernelrelease kernelversion cpuarch ps ", kernel},
		{" os os_family osfullname osrelease osrelease_info osmajorrelease oscodename osfinger osarch" +
			" lsb_distrib_id lsb_distrib_release lsb_distrib_codename lsb_distrib_description ", operatingSystem},
		{" init systemd selinux ", initSystem},
		{" machine_id kernelparams efi efi-secure-boot ", boot},
		{" num_cpus cpu_model cpu_flags ", processors},
		{" mem_total swap_total ", memory},
		{" disks ssds ", disks},
		{" num_gpus gpus ", func() *value.Dict { return graphics(opts) }},
		{" biosversion biosvendor biosreleasedate boardname productname manufacturer serialnumber uuid ", firmware},
		{" virtual virtual_subtype ", virtualisation},
		{" localhost fqdn host domain fqdn_ip4 fqdn_ip6 ", network.names},
		{" ipv4 ipv6 ip_interfaces ip4_interfaces ip6_interfaces hwaddr_interfaces ", network.addresses},
		{" fqdns ", network.reverseNames},
		{" ip_gw ip4_gw ip6_gw ", gateways},
		{" dns ", resolver},
	})
}

func identity(opts *value.Dict) *value.Dict {
	id := []byte(opts.Text("id"))
	digest := sha256.Sum256(id)
	serverID := binary.BigEndian.Uint32(digest[len(digest)-4:]) &^ (1 << 31)
	if crc := opts.Get("server_id_use_crc"); crc == "crc32" {
		serverID = crc32.ChecksumIEEE(id)
	} else if value.Truthy(crc) {
		serverID = adler32.Checksum(id)
	}
	program, _ := os.Executable()
	grains := value.NewDict(
		"id", string(id), "master", cmp.Or[value.Value](opts.Get("master"), ""), "server_id", int(serverID),
		"saltversion", version.Salt, "saltversioninfo", value.NewList(dotted(version.Salt)...), "saltpath", program,
		"saltrelease", version.Own,
	)
	if domain := opts.Text("append_domain"); domain != "" {
		grains.Set("append_domain", domain)
	}
	if value.Truthy(opts.Get("grain_opts")) {
		grains.Set("opts", opts)
	}
	return grains
}

// dotted splits a version into its parts, as numbers where they are.
func dotted(text string) []value.Value {
	var parts []value.Value
	for part := range strings.SplitSeq(text, ".") {
		if n, err := strconv.Atoi(part); err == nil {
			parts = append(parts, n)
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

func kernel() *value.Dict {
	k := platform.ReadKernel()
	ps := "ps auxwww"
	switch runtime.GOOS {
	case "linux":
		ps = "ps -efHww"
	case "windows":
		ps = "tasklist.exe"
	}
	return value.NewDict(
		"kernel", k.Name, "nodename", k.Node, "kernelrelease", k.Release,
		"kernelversion", k.Version, "cpuarch", k.Architecture, "ps", ps,
	)
}

func process() *value.Dict {
	cwd, _ := os.Getwd()
	path := strings.TrimSpace(os.Getenv("PATH"))
	return value.NewDict(
		"cwd", cwd, "path", path, "systempath", value.Strings(filepath.SplitList(path)),
		"shell", cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "pid", os.Getpid(), "uid", os.Geteuid(), "gid", os.Getegid(),
		"locale_info", locale(),
	)
}

func locale() *value.Dict {
	language, encoding, _ := strings.Cut(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"), "C"), ".")
	if language == "C" || language == "POSIX" {
		language = "en_US"
	}
	if encoding == "" || strings.EqualFold(encoding, "utf8") {
		encoding = "UTF-8"
	}
	zone, _ := time.Now().Zone()
	return value.NewDict("defaultlanguage", language, "defaultencoding", encoding, "detectedencoding", "utf-8", "timezone", zone)
}

func owner() *value.Dict {
	name := strconv.Itoa(os.Getegid())
	if group, err := account.LookupGroup(name); err == nil {
		name = group.Name
	}
	return value.NewDict("username", account.UserName(os.Geteuid()), "groupname", name)
}

// read returns a small file's text without the space around it, or "".
func read(path string) string {
	data, _ := os.ReadFile(path)
	return strings.Trim(string(data), " \t\r\n\x00")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func entries(dir string) []string {
	listed, _ := os.ReadDir(dir)
	names := make([]string, len(listed))
	for i, entry := range listed {
		names[i] = entry.Name()
	}
	return names
}
