package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/eventlog"
	"golang.org/x/sys/windows/svc/mgr"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/state/store"
	"salt/state/value"
	"salt/state/winacl"
	"salt/transport/wire"
)

// Service is a minion to install on Windows.
type Service struct {
	Master, ID, MasterFinger string
	Stopped                  bool
}

// Install copies this binary to Program Files, writes a starting config, and makes and starts the service.
func (s Service) Install(out io.Writer) error {
	if !winacl.Elevated() {
		return errors.New("installing a service needs an administrator's prompt")
	}
	// The MSI gives a space for a property that is not set.
	s.Master, s.ID, s.MasterFinger = strings.TrimSpace(s.Master), strings.TrimSpace(s.ID), strings.TrimSpace(s.MasterFinger)
	if s.ID != "" {
		if err := wire.MinionID(s.ID).Validate(); err != nil {
			return err
		}
	}
	folder, err := windows.KnownFolderPath(windows.FOLDERID_ProgramFiles, 0)
	if err != nil {
		return err
	}
	folder = filepath.Join(folder, "Salt Project", "Salt")
	program := filepath.Join(folder, "salt.exe")
	if err := cmp.Or(os.MkdirAll(folder, 0o755), store.CheckTrusted(folder), s.writeConfig(out)); err != nil {
		return err
	}
	own, err := os.Executable()
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(own)
	if err != nil {
		return err
	}
	call := []byte("@\"%~dp0salt.exe\" call %*\r\n")
	if err := errors.Join(create(program, binary, out), create(filepath.Join(folder, "salt-call.bat"), call, out)); err != nil {
		return err
	}
	return s.register(program, out)
}

func create(path string, content []byte, out io.Writer) error {
	if _, err := os.Lstat(path); err == nil {
		fmt.Fprintln(out, "kept   ", path)
		return nil
	}
	if err := store.WriteFile(path, content, 0o755); err != nil {
		return err
	}
	fmt.Fprintln(out, "created", path)
	return nil
}

// writeConfig refuses to pass over a setting that an existing config contradicts.
func (s Service) writeConfig(out io.Writer) error {
	dir := config.DefaultDir()
	if err := cmp.Or(store.OwnDir(dir, 0o700), store.OwnDir(filepath.Join(dir, "minion.d"), 0o700)); err != nil {
		return err
	}
	given, text := value.NewDict("master", s.Master, "id", s.ID, "master_finger", s.MasterFinger), ""
	for key, setting := range given.All() {
		if setting != "" {
			quoted, _ := value.JSON(setting, value.JSONStyle{}) // text always can be
			text += value.Str(key) + ": " + quoted + "\r\n"
		}
	}
	path := filepath.Join(dir, "minion")
	if err := create(path, []byte(cmp.Or(text, startingConfig("minion"))), out); err != nil {
		return err
	}
	settings, err := config.Source{Dir: dir}.Minion()
	if err != nil {
		return err
	}
	for key, setting := range given.All() {
		if has := settings.Opts.Get(key); setting != "" && !value.Contains(value.Listify(has), setting) {
			return fmt.Errorf("%s was kept, and its %s is %s, not '%s'; edit or remove it", path, key, value.Repr(has), setting)
		}
	}
	return nil
}

func (s Service) register(program string, out io.Writer) error {
	manager, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer manager.Disconnect() //nolint:errcheck // the process ends here
	service, err := manager.OpenService(daemon.ServiceName)
	if err == nil {
		err = keep(service, program, out)
	} else {
		service, err = define(manager, program, out)
	}
	if err != nil {
		return fmt.Errorf("cannot install the service %s: %w", daemon.ServiceName, err)
	}
	defer service.Close()
	if s.Stopped {
		return nil
	}
	if err := service.Start(); err != nil && !errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
		return fmt.Errorf("cannot start the service %s: %w", daemon.ServiceName, err)
	}
	return nil
}

func keep(service *mgr.Service, program string, out io.Writer) error {
	settings, err := service.Config()
	if err != nil {
		return err
	}
	if words, _ := windows.DecomposeCommandLine(settings.BinaryPathName); len(words) == 0 || words[0] != program {
		return fmt.Errorf("it exists, and runs %s; uninstall that minion first, keeping its config", settings.BinaryPathName)
	}
	fmt.Fprintln(out, "kept    the service", daemon.ServiceName)
	return nil
}

func define(manager *mgr.Mgr, program string, out io.Writer) (*mgr.Service, error) {
	settings := mgr.Config{DisplayName: "Salt Minion", Description: "Runs the Salt master's jobs.",
		StartType: mgr.StartAutomatic}
	service, err := manager.CreateService(daemon.ServiceName, program, settings, "minion", "--service")
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(out, "created the service", daemon.ServiceName)
	_ = eventlog.InstallAsEventCreate(daemon.ServiceName, eventlog.Error) // it is there after an earlier installation
	const day = 86400
	again := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: 2 * time.Second}}
	if err := cmp.Or(service.SetRecoveryActions(again, day), service.SetRecoveryActionsOnNonCrashFailures(true)); err != nil {
		fmt.Fprintln(out, "The service will not restart by itself after a crash:", err)
	}
	return service, nil
}
