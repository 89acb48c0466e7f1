//go:build unix

package cli

// onThisSystem fits a mode's command line to the operating system.
func onThisSystem(m mode) command { return m.command() }
