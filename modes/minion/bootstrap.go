package minion

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"salt/modes/config"
	"salt/modes/install"
	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/pki"
)

const (
	installedProgram = "/usr/local/bin/salt"
	installedConfig  = "/etc/salt"
	serviceName      = "salt-minion"
)

// bootstrapModule is the host's half of manage.bootstrap.
func (e *errand) bootstrapModule() function.Module {
	return function.Module{Name: "bootstrap", Functions: []function.Function{
		function.Define("install", "Install the minion without starting it, and return its public key.", e.installMinion),
		function.Define("start", "Enable the minion's service and start it.", startMinion),
	}}
}

type installArgs struct {
	Master []string `arg:"master" doc:"The master's addresses; by default that which the connection came from."`
	Port   int      `arg:"port,required" doc:"The master's port."`
	Finger string   `arg:"finger,required" doc:"The master's fingerprint."`
}

func (e *errand) installMinion(_ context.Context, env *function.Env, a installArgs) (*value.Dict, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("installing a minion needs root; log in as root, or set sudo: True in the roster")
	}
	program, err := e.programToServe(env)
	if err != nil {
		return nil, err
	}
	if len(a.Master) == 0 && e.client == "" {
		return nil, errors.New("the master's address is not known here; give master=ADDRESS")
	} else if len(a.Master) == 0 {
		a.Master = []string{e.client}
	}
	if err := refuseOtherMaster(a.Finger); err != nil {
		return nil, err
	}
	changes := value.NewList()
	if program == installedProgram {
		binary, err := os.ReadFile(e.program)
		if err == nil {
			err = replaceIfDifferent(changes, installedProgram, 0o755, binary)
		}
		if err != nil {
			return nil, err
		}
	}
	var made strings.Builder
	options := install.Options{
		Program: program, Tools: install.Tools(), ConfigDir: installedConfig, UnitDir: "/etc/systemd/system", Daemons: []string{"minion"},
	}
	if env.Proc.Which("systemctl") == "" {
		options.InitDir = "/etc/init.d"
	}
	if err := install.Run(options, &made); err != nil {
		return nil, err
	}
	for line := range strings.Lines(made.String()) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "created "); ok {
			changes.Append(path)
		}
	}
	key, err := e.configureMinion(changes, a)
	return value.NewDict("key", key, "changes", changes), err
}

// programToServe is a packaged binary of ours if there is one. Python Salt's is no minion to take over in passing.
func (e *errand) programToServe(env *function.Env) (string, error) {
	found := env.Proc.Which(serviceName)
	if found == "" {
		return installedProgram, nil
	}
	program, err := filepath.EvalSymlinks(found)
	if err != nil || filepath.Base(program) != "salt" {
		return "", fmt.Errorf("%s is another Salt's minion; remove it first, or use manage.convert", found)
	}
	return program, nil
}

func installedSettings() (*config.Minion, error) {
	// The id is given so that none is made up and saved.
	return config.Source{Dir: installedConfig, Overrides: value.NewDict("id", "unused")}.Minion()
}

func refuseOtherMaster(finger string) error {
	settings, err := installedSettings()
	if err != nil {
		return nil //nolint:nilerr // there is no config yet, or a later step says what is wrong with it
	}
	path := filepath.Join(pki.Folder(settings.PKIDir, "minion"), pinFile)
	text, _ := os.ReadFile(path)
	if pinned, err := pki.ParsePublicKey(text); err == nil && pinned.Fingerprint() != finger {
		return fmt.Errorf("this host is the minion of another master; to take it over, remove %s", path)
	}
	return nil
}

// configureMinion writes a file of its own, so that what the host's config says otherwise is kept.
func (e *errand) configureMinion(changes *value.List, a installArgs) (publicKey string, err error) {
	own := e.Config.Dict().Copy()
	own.Update(value.NewDict("id", string(e.ID), "master", value.Strings(a.Master), "master_port", a.Port, "master_finger", a.Finger))
	if len(a.Master) == 1 {
		own.Set("master", a.Master[0])
	} else if !own.Has("master_type") {
		own.Set("master_type", "failover")
	}
	text, err := yaml.Dump(own, yaml.Style{})
	if err != nil {
		return "", err
	}
	content := []byte("# Written by manage.bootstrap.\n" + text)
	if err := replaceIfDifferent(changes, filepath.Join(installedConfig, "minion.d", "bootstrap.conf"), 0o600, content); err != nil {
		return "", err
	}
	settings, err := installedSettings()
	if err != nil {
		return "", err
	}
	identity, err := pki.Load(pki.Folder(settings.PKIDir, "minion"), "minion")
	if err != nil {
		return "", err
	}
	return identity.Public().PEM(), nil
}

func replaceIfDifferent(changes *value.List, path string, mode os.FileMode, data []byte) error {
	if has, _ := os.ReadFile(path); bytes.Equal(has, data) {
		return nil
	}
	changes.Append(path)
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), store.WriteFile(path, data, mode))
}

// startMinion returns what it did.
func startMinion(ctx context.Context, env *function.Env, a struct {
	Restart bool `arg:"restart" doc:"Restart it if it is running."`
}) (*value.List, error) {
	holds := func(name string) (bool, error) {
		result, err := env.Call(ctx, "service."+name, []value.Value{serviceName}, nil)
		return result.Value == true, err
	}
	enabled, unknown := holds("enabled")
	running, err := holds("status")
	if err := cmp.Or(unknown, err); err != nil {
		return nil, err
	}
	done := value.NewList()
	for _, step := range []struct {
		action string
		needed bool
	}{{"enable", !enabled}, {"start", !running}, {"restart", running && a.Restart}} {
		if !step.needed {
			continue
		}
		if worked, err := holds(step.action); !worked {
			return nil, cmp.Or(err, fmt.Errorf("cannot %s the service %s", step.action, serviceName))
		}
		done.Append("service." + step.action)
	}
	return done, nil
}
