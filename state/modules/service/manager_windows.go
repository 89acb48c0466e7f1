package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"

	"salt/state/function"
)

// manager is Windows's service manager.
type manager struct{}

// settleLimit is how long a service has to start or stop, as in Salt.
const settleLimit = 90 * time.Second

func supervisorOf(env *function.Env) (supervisor, error) {
	if provider := env.Provider("service"); provider.BuiltIn() != "" && provider.BuiltIn() != "win_service" {
		return nil, provider.Unknown("win_service")
	}
	return manager{}, nil
}

func (manager) abilities() abilities { return abilities{explainsFailure: true} }

const looking = windows.SERVICE_QUERY_CONFIG | windows.SERVICE_QUERY_STATUS

// withService asks for no more than rights, since protected services refuse even the system the rest.
func withService(name string, rights uint32, use func(*mgr.Service) error) error {
	pointer, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	control, err := windows.OpenSCManager(nil, nil, windows.SC_MANAGER_CONNECT)
	if err != nil {
		return err
	}
	defer windows.CloseServiceHandle(control) //nolint:errcheck // nothing can be done about it
	handle, err := windows.OpenService(control, pointer, rights|looking)
	if err == nil {
		s := &mgr.Service{Name: name, Handle: handle}
		defer s.Close()
		err = use(s)
	}
	if err != nil {
		return fmt.Errorf("service %s: %w", name, err)
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST) {
		return nil
	}
	return err
}

func (manager) exists(_ context.Context, name string) (bool, error) {
	err := withService(name, 0, func(*mgr.Service) error { return nil })
	return err == nil, unlessMissing(err)
}

func (manager) condition(_ context.Context, name string) (now condition, _ error) {
	err := withService(name, 0, func(s *mgr.Service) error {
		status, err := s.Query()
		if now = restless; status.State == svc.Running || status.State == svc.Stopped {
			now = conditionOf(status.State == svc.Running)
		}
		return err
	})
	return now, unlessMissing(err)
}

// boot counts a service that starts on demand as disabled, as Salt does.
func (manager) boot(_ context.Context, name string) (setting bootSetting, _ error) {
	err := withService(name, 0, func(s *mgr.Service) error {
		start, err := startType(s)
		setting = bootOf(start <= mgr.StartAutomatic)
		return err
	})
	return setting, unlessMissing(err)
}

func startType(s *mgr.Service) (uint32, error) {
	// The most that the call returns; Service.Config would also ask for texts that some services have lost.
	var buffer struct {
		windows.QUERY_SERVICE_CONFIG
		_ [8 << 10]byte
	}
	var needed uint32
	err := windows.QueryServiceConfig(s.Handle, &buffer.QUERY_SERVICE_CONFIG, 8<<10, &needed)
	return buffer.StartType, err
}

func (m manager) command(ctx context.Context, verb, name string, _ bool) error {
	switch verb {
	case "start":
		return withService(name, windows.SERVICE_START, func(s *mgr.Service) error { return start(ctx, s) })
	case "stop":
		return withService(name, windows.SERVICE_STOP, func(s *mgr.Service) error { return stop(ctx, s) })
	case "enable":
		return setStartType(name, mgr.StartAutomatic)
	case "disable":
		return setStartType(name, mgr.StartDisabled)
	}
	// No Windows service reloads, so as in Salt it is restarted.
	if err := m.command(ctx, "stop", name, false); err != nil {
		return err
	}
	return m.command(ctx, "start", name, false)
}

func setStartType(name string, kind uint32) error {
	return withService(name, windows.SERVICE_CHANGE_CONFIG, func(s *mgr.Service) error {
		const same = windows.SERVICE_NO_CHANGE
		return windows.ChangeServiceConfig(s.Handle, same, kind, same, nil, nil, nil, nil, nil, nil, nil)
	})
}

func start(ctx context.Context, s *mgr.Service) error {
	if _, err := settled(ctx, s, svc.StopPending); err != nil {
		return err
	}
	err := s.Start()
	if errors.Is(err, windows.ERROR_SERVICE_DISABLED) { // as in Salt, it then starts on demand
		if err = setStartType(s.Name, mgr.StartManual); err == nil {
			err = s.Start()
		}
	}
	if err != nil && !errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
		return err
	}
	status, err := settled(ctx, s, svc.StartPending)
	if err == nil && status.State != svc.Running {
		return fmt.Errorf("it is not running; its exit code is %d", status.Win32ExitCode)
	}
	return err
}

func stop(ctx context.Context, s *mgr.Service) error {
	status, err := settled(ctx, s, svc.StartPending, svc.StopPending)
	if err != nil || status.State == svc.Stopped {
		return err
	}
	if _, err := s.Control(svc.Stop); err != nil && !errors.Is(err, windows.ERROR_SERVICE_NOT_ACTIVE) {
		return err
	}
	_, err = settled(ctx, s, svc.Running, svc.Paused, svc.StopPending)
	return err
}

// settled waits until the service is in none of the passing states.
func settled(ctx context.Context, s *mgr.Service, passing ...svc.State) (svc.Status, error) {
	for deadline := time.Now().Add(settleLimit); ; {
		status, err := s.Query()
		if err != nil || !slices.Contains(passing, status.State) {
			return status, err
		}
		if time.Now().After(deadline) {
			return status, fmt.Errorf("it did not settle in %v", settleLimit)
		}
		if err := function.Sleep(ctx, 100*time.Millisecond); err != nil {
			return status, err
		}
	}
}

func (m manager) list(ctx context.Context, filter listFilter) ([]string, error) {
	handle, err := windows.OpenSCManager(nil, nil, windows.SC_MANAGER_CONNECT|windows.SC_MANAGER_ENUMERATE_SERVICE)
	if err != nil {
		return nil, err
	}
	control := mgr.Mgr{Handle: handle}
	defer control.Disconnect() //nolint:errcheck // nothing can be done about it
	names, err := control.ListServices()
	return slices.DeleteFunc(names, func(name string) bool {
		switch filter {
		case listRunning:
			now, _ := m.condition(ctx, name)
			return now != up
		case listEnabled, listDisabled:
			setting, err := m.boot(ctx, name)
			return err != nil || setting != bootOf(filter == listEnabled)
		}
		return false
	}), err
}
