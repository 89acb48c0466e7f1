//go:build unix

package config

import "salt/state/value"

// DefaultDir is where the config is, unless the command line or the environment says otherwise.
func DefaultDir() string { return "/etc/salt" }

func placeDefaults(*value.Dict, string) {}

func checkTrusted(string) error { return nil }
