package grains

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"salt/state/value"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestDistributions(t *testing.T) {
	// Each want is os, os_family, osfullname, osrelease, osmajorrelease, oscodename and osfinger.
	for release, want := range map[string]string{
		`NAME="Debian GNU/Linux";VERSION_ID="12";VERSION_CODENAME=bookworm;ID=debian`:                                "Debian|Debian|Debian GNU/Linux|12|12|bookworm|Debian-12",
		`NAME="Ubuntu";VERSION_ID="24.04";VERSION_CODENAME=noble;ID=ubuntu;ID_LIKE=debian`:                           "Ubuntu|Debian|Ubuntu|24.04|24|noble|Ubuntu-24.04",
		`NAME="Linux Mint";VERSION_ID="21.3";VERSION_CODENAME=virginia;ID=linuxmint;ID_LIKE="ubuntu debian"`:         "Mint|Debian|Linux Mint|21.3|21|virginia|Linux Mint-21",
		`NAME="Red Hat Enterprise Linux";VERSION="9.4 (Plow)";ID="rhel";ID_LIKE="fedora";VERSION_ID="9.4"`:           "RedHat|RedHat|Red Hat Enterprise Linux|9.4|9|Plow|Red Hat Enterprise Linux-9",
		`NAME="Rocky Linux";VERSION="9.3 (Blue Onyx)";ID="rocky";ID_LIKE="rhel centos fedora";VERSION_ID="9.3"`:      "Rocky|RedHat|Rocky Linux|9.3|9|Blue Onyx|Rocky Linux-9",
		`NAME="AlmaLinux";VERSION="8.5 (Arctic Sphynx)";ID="almalinux";ID_LIKE="rhel centos";VERSION_ID="8.5"`:       "AlmaLinux|RedHat|AlmaLinux|8.5|8|Arctic Sphynx|AlmaLinux-8",
		`NAME="CentOS Stream";ID="centos";ID_LIKE="rhel fedora";VERSION_ID="9";PRETTY_NAME="CentOS Stream 9"`:        "CentOS Stream|RedHat|CentOS Stream|9|9|CentOS Stream 9|CentOS Stream-9",
		`NAME="Oracle Linux Server";ID="ol";ID_LIKE="fedora";VERSION_ID="8.9";PRETTY_NAME="Oracle Linux Server 8.9"`: "OEL|RedHat|Oracle Linux Server|8.9|8|Oracle Linux Server 8.9|Oracle Linux Server-8",
		`NAME="Fedora Linux";ID=fedora;VERSION_ID=40`:                                                                "Fedora|RedHat|Fedora Linux|40|40||Fedora Linux-40",
		`NAME="Amazon Linux";ID="amzn";ID_LIKE="fedora";VERSION_ID="2023";PRETTY_NAME="Amazon Linux 2023"`:           "Amazon|RedHat|Amazon Linux|2023|2023|Amazon Linux 2023|Amazon Linux-2023",
		`NAME="SLES";VERSION_ID="15.5";ID="sles";ID_LIKE="suse";CPE_NAME="cpe:/o:suse:sles:15:sp5"`:                  "SUSE|Suse|SLES|15.5|15||SLES-15",
		`NAME="openSUSE Leap";ID="opensuse-leap";ID_LIKE="suse";VERSION_ID="15.6";CPE_NAME="cpe:/o:opensuse:leap"`:   "SUSE|Suse|Leap|15.6|15||Leap-15",
		`NAME="Alpine Linux";ID=alpine;VERSION_ID=3.20.1;PRETTY_NAME="Alpine Linux v3.20"`:                           "Alpine|Alpine|Alpine Linux|3.20.1|3|Alpine Linux v3.20|Alpine Linux-3",
		`NAME="Arch Linux";PRETTY_NAME="Arch Linux";ID=arch;BUILD_ID=rolling`:                                        "Arch|Arch|Arch Linux|rolling||Arch Linux|Arch Linux-rolling",
	} {
		root := t.TempDir()
		write(t, root+"/etc/os-release", strings.ReplaceAll(release, ";", "\n"))
		grains := distribution(root, "x86_64")
		var got []string
		for name := range strings.FieldsSeq("os os_family osfullname osrelease osmajorrelease oscodename osfinger") {
			got = append(got, grains.Text(name))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(got, "|"), want)
		}
	}
}

func TestLayersAndRefresh(t *testing.T) {
	dir := t.TempDir()
	write(t, FilePath(dir), "\uFEFFrole: file\r\nsite: file\r\n")
	s := New(value.NewDict("id", "a", "grains", value.NewDict("role", "config")), dir)
	s.SetCustom(value.NewDict("site", "custom", "kernel", "custom"))
	expect := func(name, want string) {
		t.Helper()
		if got, _ := s.Grain(name); got != want {
			t.Errorf("%s is %v, not %s", name, got, want)
		}
	}
	expect("id", "a")
	expect("role", "config")
	expect("site", "file")
	expect("kernel", "custom")

	write(t, FilePath(dir), "site: [")
	if err := s.Refresh(t.Context()); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("a broken file gave %v", err)
	}
	expect("site", "file")
	write(t, FilePath(dir), "")
	if err := s.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect("site", "custom")
}

func BenchmarkAll(b *testing.B) {
	for b.Loop() {
		New(value.NewDict("id", "a"), "/nonexistent").All()
	}
}
