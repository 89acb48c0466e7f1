package grains

import (
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"salt/state/value"
)

func operatingSystem() *value.Dict {
	k := kernel()
	if runtime.GOOS == "linux" {
		return distribution("", k.Text("cpuarch"))
	}
	name := k.Text("kernel")
	if name == "Darwin" {
		return value.NewDict("os", "MacOS", "os_family", "MacOS", "osfullname", "macOS", "osarch", k.Get("cpuarch"))
	}
	release, _, _ := strings.Cut(k.Text("kernelrelease"), "-")
	grains := value.NewDict("os", name, "os_family", name, "osfullname", name, "osarch", k.Get("cpuarch"))
	addRelease(grains, release)
	return grains
}

// distribution describes the Linux that is installed under root.
func distribution(root, cpuarch string) *value.Dict {
	release := assignments(cmp.Or(read(root+"/etc/os-release"), read(root+"/usr/lib/os-release")))
	fullName := cmp.Or(release["NAME"], "Linux")
	name := shortName(fullName)
	if strings.Contains(release["CPE_NAME"], "suse:") {
		name = "SUSE"
		if fullName == "openSUSE Leap" {
			fullName = "Leap"
		}
	}
	family := familyOf(name, append(strings.Fields(release["ID_LIKE"]), release["ID"]))

	number, codename := release["VERSION_ID"], release["VERSION_CODENAME"]
	if codename == "" {
		// Salt gives the whole pretty name, but for the three that formulas know by the word in brackets.
		codename = release["PRETTY_NAME"]
		if _, bracketed, ok := strings.Cut(release["VERSION"], "("); ok && slices.Contains([]string{"RedHat", "Rocky", "AlmaLinux"}, name) {
			codename = strings.TrimSuffix(bracketed, ")")
		}
	}
	if name == "CentOS" {
		// Its os-release has only the major number.
		if _, rest, ok := strings.Cut(read(root+"/etc/centos-release"), " release "); ok {
			number, _, _ = strings.Cut(rest, " ")
		}
	}
	grains := value.NewDict(
		"os", name, "os_family", family, "osfullname", fullName, "oscodename", codename, "osarch", cpuarch,
		"lsb_distrib_id", cmp.Or(release["NAME"], fullName), "lsb_distrib_release", number, "lsb_distrib_codename", codename,
	)
	for key, text := range assignments(read(root + "/etc/lsb-release")) {
		grains.Set("lsb_"+strings.ToLower(key), text)
	}
	if family == "Debian" {
		grains.Set("osarch", cmp.Or(dpkgArchitecture(root), cpuarch))
	}
	addRelease(grains, cmp.Or(number, grains.Text("lsb_distrib_release"), release["BUILD_ID"]))
	return grains
}

func addRelease(grains *value.Dict, release string) {
	parts := dotted(release)
	grains.Set("osrelease", release)
	grains.Set("osrelease_info", value.Tuple(parts))
	if major, ok := parts[0].(int); ok {
		grains.Set("osmajorrelease", major)
	}
	finger := grains.Text("osfullname") + "-" + value.Str(parts[0])
	switch name := grains.Text("os"); name {
	case "Debian", "Raspbian":
		finger = name + "-" + value.Str(parts[0])
	case "Ubuntu", "Pop":
		finger = grains.Text("osfullname") + "-" + release
	}
	grains.Set("osfinger", finger)
}

// assignments reads the NAME="value" lines of a file such as os-release.
func assignments(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if key, v, ok := strings.Cut(strings.TrimSpace(line), "="); ok && !strings.HasPrefix(key, "#") {
			if len(v) >= 2 && v[0] == v[len(v)-1] && (v[0] == '"' || v[0] == '\'') {
				v = v[1 : len(v)-1]
			}
			if strings.Contains(v, `\`) {
				v = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`").Replace(v)
			}
			values[key] = v
		}
	}
	return values
}

// shortName is the "os" grain for a distribution's own name.
func shortName(fullName string) string {
	words := strings.Fields(fullName)
	if len(words) > 1 {
		words = append(words[:1], slices.DeleteFunc(words[1:], func(word string) bool {
			return strings.EqualFold(word, "Linux") || strings.EqualFold(word, "GNU/Linux")
		})...)
	}
	squeezed := strings.ToLower(strings.Join(words, ""))
	for _, known := range [][2]string{
		{"redhatente", "RedHat"}, {"amazon", "Amazon"}, {"oracle", "OEL"}, {"rocky", "Rocky"}, {"scientific", "ScientificLinux"},
		{"cloudlinux", "CloudLinux"}, {"alibabaclo", "Alinux"}, {"sles", "SUSE"}, {"linuxmint", "Mint"}, {"pop!_os", "Pop"},
		{"manjaro", "Manjaro"}, {"gentoo", "Gentoo"}, {"void", "Void"}, {"univention", "Univention"},
	} {
		if strings.HasPrefix(squeezed, known[0]) {
			return known[1]
		}
	}
	return strings.Join(words, " ")
}

func familyOf(name string, ids []string) string {
	for _, id := range ids {
		switch id {
		case "debian", "ubuntu":
			return "Debian"
		case "rhel", "fedora", "centos", "amzn", "photon", "altlinux":
			return "RedHat"
		case "suse", "opensuse", "sles":
			return "Suse"
		case "arch":
			return "Arch"
		case "gentoo":
			return "Gentoo"
		case "alpine":
			return "Alpine"
		}
	}
	return name
}

// dpkgArchitecture is what dpkg was built for, which on a 64-bit kernel may still be a 32-bit system.
func dpkgArchitecture(root string) string {
	var header [40]byte
	f, err := os.Open(root + "/usr/bin/dpkg")
	if err != nil {
		return ""
	}
	defer f.Close()
	if _, err := io.ReadFull(f, header[:]); err != nil || string(header[:4]) != "\x7fELF" {
		return ""
	}
	const hardFloat = 0x400
	switch binary.NativeEndian.Uint16(header[18:]) {
	case 3:
		return "i386"
	case 21:
		return "ppc64el"
	case 22:
		return "s390x"
	case 40:
		if binary.NativeEndian.Uint32(header[36:])&hardFloat != 0 {
			return "armhf"
		}
		return "armel"
	case 62:
		return "amd64"
	case 183:
		return "arm64"
	case 243:
		return "riscv64"
	case 258:
		return "loong64"
	}
	return ""
}
