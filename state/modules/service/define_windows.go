package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/mgr"

	"salt/state/function"
	"salt/state/value"
)

// DefinitionModule returns the functions that make, describe and remove Windows services.
func DefinitionModule() function.Module {
	return function.Module{Name: "service", Functions: []function.Function{
		function.Define("create", "Make a service.", create),
		function.Define("delete", "Stop and remove a service.", remove),
		function.Query("info", "Describe a service.", describe),
	}}
}

func startTypes() []string { return []string{"Boot", "System", "Auto", "Manual", "Disabled"} }

func create(ctx context.Context, env *function.Env, a struct {
	named
	Program     string   `arg:"bin_path,required" doc:"Its program."`
	Arguments   string   `arg:"exe_args" doc:"The rest of its command line."`
	DisplayName string   `arg:"display_name" doc:"The name to show."`
	Description string   `arg:"description" doc:"What it does."`
	Start       string   `arg:"start_type,keyword" default:"manual" doc:"auto, manual or disabled."`
	Delayed     bool     `arg:"start_delayed,keyword" doc:"With auto, start it late in the boot."`
	Needs       []string `arg:"dependencies,keyword" doc:"The services that it needs."`
	Account     string   `arg:"account_name,keyword" doc:"Whom it runs as, if not LocalSystem."`
	Password    string   `arg:"account_password,keyword" doc:"That account's password."`
}) (*value.Dict, error) {
	kind := slices.IndexFunc(startTypes(), func(name string) bool { return strings.EqualFold(name, a.Start) })
	if kind < mgr.StartAutomatic {
		return nil, fmt.Errorf("start_type must be auto, manual or disabled, not '%s'", a.Start)
	}
	words, err := windows.DecomposeCommandLine("program " + a.Arguments)
	if err != nil {
		return nil, err
	}
	control, err := mgr.Connect()
	if err != nil {
		return nil, err
	}
	defer control.Disconnect() //nolint:errcheck // nothing can be done about it
	s, err := control.CreateService(a.Name, strings.Trim(a.Program, `"`), mgr.Config{
		StartType: uint32(kind), ErrorControl: mgr.ErrorNormal, DisplayName: cmp.Or(a.DisplayName, a.Name),
		Description:      a.Description,
		DelayedAutoStart: a.Delayed, Dependencies: a.Needs, ServiceStartName: a.Account, Password: a.Password,
	}, words[1:]...)
	if err != nil {
		return nil, fmt.Errorf("service %s: %w", a.Name, err)
	}
	s.Close()
	return describe(ctx, env, a.named)
}

func remove(ctx context.Context, _ *function.Env, a named) (bool, error) {
	return true, unlessMissing(withService(a.Name, windows.DELETE|windows.SERVICE_STOP, func(s *mgr.Service) error {
		if err := stop(ctx, s); err != nil {
			return err
		}
		return s.Delete()
	}))
}

func describe(_ context.Context, _ *function.Env, a named) (info *value.Dict, err error) {
	err = withService(a.Name, 0, func(s *mgr.Service) error {
		c, err := s.Config()
		status, failure := s.Query()
		states := []string{"", "Stopped", "Start Pending", "Stop Pending", "Running", "Continue Pending", "Pause Pending",
			"Paused"}
		info = value.NewDict(
			"BinaryPath", c.BinaryPathName, "DisplayName", c.DisplayName, "Description", c.Description,
			"ServiceAccount", c.ServiceStartName, "Dependencies", value.Strings(c.Dependencies), "LoadOrderGroup",
			c.LoadOrderGroup,
			"StartType", startTypes()[c.StartType%5], "StartTypeDelayed", c.DelayedAutoStart,
			"Status", states[status.State%8], "Status_ExitCode", int(status.Win32ExitCode),
		)
		return cmp.Or(err, failure)
	})
	return info, err
}
