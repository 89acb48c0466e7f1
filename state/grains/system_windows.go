package grains

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"salt/state/proc"
	"salt/state/value"
	"salt/state/winacl"
)

// forThisSystem replaces the groups that are read otherwise here, and drops those that would look for Linux's files.
func forThisSystem(groups []group) []group {
	own := []group{
		{" cwd path systempath shell pid locale_info ", windowsProcess},
		{" username ", func() *value.Dict { return value.NewDict("username", winacl.Name(winacl.Self())) }},
		{" os os_family osfullname osrelease osrelease_info osfinger osversion osmanufacturer osservicepack init ",
			windowsRelease},
		{" num_cpus cpu_model ", func() *value.Dict {
			model := setting(`HARDWARE\DESCRIPTION\System\CentralProcessor\0`, "ProcessorNameString")
			return value.NewDict("num_cpus", runtime.NumCPU(), "cpu_model", cmp.Or(model, "Unknown"))
		}},
		{" biosversion manufacturer productname motherboard virtual ", windowsFirmware},
		{" windowsdomain windowsdomaintype ", membership},
		{" timezone ", func() *value.Dict {
			zone := setting(`SYSTEM\CurrentControlSet\Control\TimeZoneInformation`, "TimeZoneKeyName")
			return value.NewDict("timezone", setting(currentVersion+`\Time Zones\`+zone, "Display"))
		}},
	}
	for _, g := range groups {
		switch strings.Fields(g.names)[0] {
		case "id", "pythonversion", "kernel", "mem_total", "localhost", "ipv4", "fqdns":
			own = append(own, g)
		}
	}
	return own
}

const currentVersion = `SOFTWARE\Microsoft\Windows NT\CurrentVersion`

// setting returns a text from the machine's registry, or "".
func setting(path, name string) string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	text, _, _ := key.GetStringValue(name)
	return strings.TrimSpace(text)
}

func windowsProcess() *value.Dict {
	grains := process()
	grains.Set("shell", cmp.Or(os.Getenv("COMSPEC"), proc.Shell()))
	if languages, _ := windows.GetSystemPreferredUILanguages(windows.MUI_LANGUAGE_NAME); len(languages) > 0 {
		grains.Dict("locale_info").Set("defaultlanguage", strings.ReplaceAll(languages[0], "-", "_"))
	}
	grains.Dict("locale_info").Set("defaultencoding", fmt.Sprint("cp", windows.GetACP()))
	return grains
}

func windowsRelease() *value.Dict {
	v := windows.RtlGetVersion()
	fullName, release := windowsEdition(setting(currentVersion, "ProductName"), int(v.BuildNumber))
	var servicePack value.Value
	if v.ServicePackMajor > 0 {
		servicePack = fmt.Sprint("SP", v.ServicePackMajor)
	}
	number, _, _ := strings.Cut(release, "Server")
	return value.NewDict(
		"os", "Windows", "os_family", "Windows", "init", "Windows", "osfullname", fullName, "osrelease", release,
		"osrelease_info", value.Tuple(dotted(number)), "osfinger", "Windows-"+release, "osservicepack", servicePack,
		"osversion", fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber),
		"osmanufacturer", "Microsoft Corporation",
	)
}

func windowsFirmware() *value.Dict {
	bios := func(name string) string { return setting(`HARDWARE\DESCRIPTION\System\BIOS`, name) }
	maker, product := bios("SystemManufacturer"), bios("SystemProductName")
	return value.NewDict(
		"biosversion", bios("BIOSVersion"), "manufacturer", maker, "productname", product,
		"motherboard", value.NewDict("productname", bios("BaseBoardProduct"), "serialnumber", nil),
		"virtual", cmp.Or(hypervisor(maker+" "+product), "physical"),
	)
}

func membership() *value.Dict {
	var name *uint16
	var status uint32
	if windows.NetGetJoinInformation(nil, &name, &status) != nil {
		return nil
	}
	defer windows.NetApiBufferFree((*byte)(unsafe.Pointer(name))) //nolint:errcheck // it fails only on a bad pointer
	kind := [...]string{"Unknown", "Unjoined", "Workgroup", "Domain"}[status%4]
	return value.NewDict("windowsdomain", windows.UTF16PtrToString(name), "windowsdomaintype", kind)
}
