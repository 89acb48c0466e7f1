package winhost

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// SystemModule returns the system functions and states.
func SystemModule() function.Module {
	return function.Module{Name: "system", Functions: []function.Function{
		function.Query("get_pending_reboot", "Say whether anything waits for a reboot.", plain(rebootIsPending)),
		function.Query("get_pending_reboot_details", "Say what waits for a reboot.", plain(pendingReasons)),
		function.Query("get_reboot_required_witnessed", "Say whether an installer has asked for a reboot.", plain(witnessed)),
		function.Query("get_computer_name", "Return the machine's name.", plain(func() string {
			return computerName("ActiveComputerName")
		})),
		function.Define("set_reboot_required_witnessed", "Remember until the next boot that one is needed.",
			func(context.Context, *function.Env, function.NoArgs) (bool, error) { return true, WitnessReboot() }),
		function.Define("reboot", "Schedule a reboot.", func(ctx context.Context, env *function.Env, a struct {
			Timeout   int  `arg:"timeout" default:"5" doc:"In how many minutes."`
			InSeconds bool `arg:"in_seconds" doc:"Count the timeout in seconds."`
			Wait      bool `arg:"wait_for_reboot,unsupported"`
			IfPending bool `arg:"only_on_pending_reboot" doc:"Do nothing unless a reboot is pending."`
		}) (bool, error) {
			if a.IfPending && !rebootIsPending() {
				return false, nil
			}
			return true, departure{Timeout: a.Timeout, InSeconds: a.InSeconds, Force: true}.schedule(ctx, env, true)
		}),
		function.Define("shutdown", "Schedule a shutdown.",
			func(ctx context.Context, env *function.Env, a shutdownArgs) (bool, error) {
				if a.IfPending && !rebootIsPending() {
					return false, nil
				}
				return true, a.schedule(ctx, env, a.Reboot)
			}),
	}, States: []function.State{
		function.DefineState("reboot", "Schedule a reboot, by default only if one is pending.", planReboot),
		function.DefineState("shutdown", "Schedule a shutdown.", planShutdown),
	}}
}

func plain[R any](answer func() R) func(context.Context, *function.Env, function.NoArgs) (R, error) {
	return func(context.Context, *function.Env, function.NoArgs) (R, error) { return answer(), nil }
}

func hasKey(path string) bool {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE)
	if err == nil {
		key.Close()
	}
	return err == nil
}

func readKey[T any](path string, read func(registry.Key) (T, uint32, error)) (found T) {
	if key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE); err == nil {
		defer key.Close()
		found, _, _ = read(key) // what is missing reads as nothing
	}
	return found
}

const (
	control = `SYSTEM\CurrentControlSet\Control\`
	current = `SOFTWARE\Microsoft\Windows\CurrentVersion\`
	// witnessKey is volatile, so it is gone after a boot.
	witnessKey = `SYSTEM\CurrentControlSet\Services\salt-minion\Volatile-Data`
)

func computerName(which string) string {
	return readKey(control+`ComputerName\`+which, func(k registry.Key) (string, uint32, error) {
		return k.GetStringValue("ComputerName")
	})
}

func number(path, name string) uint64 {
	return readKey(path, func(k registry.Key) (uint64, uint32, error) { return k.GetIntegerValue(name) })
}

func witnessed() bool { return number(witnessKey, "Reboot required") != 0 }

var createKey = windows.NewLazySystemDLL("advapi32.dll").NewProc("RegCreateKeyExW")

// WitnessReboot remembers, until the next boot, that one is needed.
func WitnessReboot() error {
	// Made along the way, the parent would be volatile too, and no service could be defined in it.
	parent, _, err := registry.CreateKey(registry.LOCAL_MACHINE, strings.TrimSuffix(witnessKey, `\Volatile-Data`), registry.READ)
	if err != nil {
		return err
	}
	parent.Close()
	const volatile = 1
	var key registry.Key
	status, _, _ := createKey.Call(uintptr(registry.LOCAL_MACHINE),
		uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(witnessKey))),
		0, 0, volatile, registry.SET_VALUE, 0, uintptr(unsafe.Pointer(&key)), 0)
	if status != 0 {
		return windows.Errno(status)
	}
	defer key.Close()
	return key.SetDWordValue("Reboot required", 1)
}

func pendingReasons() *value.Dict {
	renames := func(name string) bool {
		return len(readKey(control+"Session Manager",
			func(k registry.Key) ([]string, uint32, error) { return k.GetStringsValue(name) })) > 0
	}
	const servicing, netlogon = current + `Component Based Servicing\`, `SYSTEM\CurrentControlSet\Services\Netlogon\`
	next := computerName("ComputerName")
	return value.NewDict(
		"Pending Component Servicing", hasKey(servicing+"RebootPending") || hasKey(servicing+"RebootInProgress") ||
			hasKey(servicing+"PackagesPending"),
		"Pending Computer Rename", next != "" && !strings.EqualFold(next, computerName("ActiveComputerName")),
		"Pending File Rename", renames("PendingFileRenameOperations") || renames("PendingFileRenameOperations2"),
		"Pending Join Domain", hasKey(netlogon+"JoinDomain") || hasKey(netlogon+"AvoidSpnSet"),
		"Pending ServerManager", number(`SOFTWARE\Microsoft\ServerManager`, "CurrentRebootAttempts") != 0,
		"Pending Update", hasKey(current+`WindowsUpdate\Auto Update\RebootRequired`) ||
			hasKey(current+`WindowsUpdate\Auto Update\PostRebootReporting`),
		"Pending Update Exe Volatile", number(`SOFTWARE\Microsoft\Updates`, "UpdateExeVolatile") != 0,
		"Reboot Required Witnessed", witnessed(),
	)
}

func rebootIsPending() bool {
	for _, pending := range pendingReasons().All() {
		if pending == true {
			return true
		}
	}
	return false
}

type departure struct {
	Message   string `arg:"message" doc:"What to tell those who are logged on."`
	Timeout   int    `arg:"timeout" default:"5" doc:"In how many minutes."`
	Force     bool   `arg:"force_close" default:"true" doc:"End programs that do not end by themselves."`
	InSeconds bool   `arg:"in_seconds,keyword" doc:"Count the timeout in seconds."`
}

type shutdownArgs struct {
	departure
	Reboot    bool `arg:"reboot" doc:"Start again afterwards."`
	IfPending bool `arg:"only_on_pending_reboot,keyword" doc:"Do nothing unless a reboot is pending."`
}

func (d departure) schedule(ctx context.Context, env *function.Env, reboot bool) error {
	if !d.InSeconds {
		d.Timeout *= 60
	}
	if !d.Force && d.Timeout > 0 {
		return errors.New("'force_close: False' needs a timeout of 0, since Windows forces any delayed shutdown")
	}
	argv := []string{"shutdown", map[bool]string{true: "/r", false: "/s"}[reboot], "/t", strconv.Itoa(d.Timeout)}
	if d.Force {
		argv = append(argv, "/f")
	}
	if d.Message != "" {
		argv = append(argv, "/c", d.Message)
	}
	_, err := env.Proc.Output(ctx, argv...)
	return err
}

type label struct {
	Name string `arg:"name" doc:"A name for the state."`
}

func planReboot(ctx context.Context, env *function.Env, a struct {
	label
	departure
	IfPending bool `arg:"only_on_pending_reboot" default:"true" doc:"Do nothing unless a reboot is pending."`
}) (function.Plan, error) {
	return planShutdown(ctx, env, shutdownState{a.label, shutdownArgs{a.departure, true, a.IfPending}})
}

type shutdownState struct {
	label
	shutdownArgs
}

func planShutdown(_ context.Context, env *function.Env, a shutdownState) (function.Plan, error) {
	action := map[bool]string{true: "reboot", false: "shutdown"}[a.Reboot]
	if a.IfPending && !rebootIsPending() {
		return function.Unchanged("System %s has been skipped because no reboot was pending", action), nil
	}
	return ensure.Change{
		Would: "Will attempt to schedule a " + action, Done: "Request to " + action + " was successful",
		Failed:  "Request to " + action + " failed",
		Changes: value.NewDict("old", "No reboot or shutdown was scheduled", "new", "A "+action+" has been scheduled"),
	}.By(func(ctx context.Context) error { return a.schedule(ctx, env, a.Reboot) }), nil
}
