package cmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf16"

	"golang.org/x/sys/windows"

	"salt/state/charset"
	"salt/state/files"
	"salt/state/function"
	"salt/state/modules/internal/powershell"
	"salt/state/proc"
	"salt/state/store"
	"salt/state/winacl"
)

// homeOf returns our own home. Another user could not enter that, and starts at the drive's root.
func homeOf(env *function.Env, user, _ string) (string, error) {
	if user != "" {
		return "", nil
	}
	home, _ := env.Proc.Environ.Lookup("USERPROFILE")
	return home, nil
}

// loginEnvironment adds nothing: the user's variables come with the logon.
func (*options) loginEnvironment(context.Context, *function.Env, string) ([]string, error) {
	return nil, nil
}

// setLine makes the command run a text.
func (o *options) setLine(command *proc.Command, env *function.Env, text string, useShell bool) (err error) {
	text = strings.TrimSpace(text)
	if !useShell && !powershell.Is(o.Shell) {
		command.Line = text // a Windows program splits its own
		command.Argv, err = windows.DecomposeCommandLine(text)
		return err
	}
	shell, err := o.shell(env)
	switch {
	case powershell.Is(shell):
		command.Argv = powershell.Argv(shell, "-Command", text)
	case !strings.EqualFold(filepath.Base(shell), "cmd.exe"):
		command.Argv = []string{shell, "-c", text}
	case strings.ContainsAny(text, "\r\n"):
		return errors.New("cmd.exe would run only the first line; " +
			"join the lines with &&, or use cmd.script or 'shell: powershell'")
	default:
		command.Argv, command.Line = []string{shell}, proc.ShellLine(shell, text)
	}
	return err
}

// decode reads output in the named encoding, or else in that of a new console.
func decode(output, encoding string) (string, error) {
	if encoding != "" || output == "" {
		return charset.Decode(output, encoding)
	}
	const consoleCodePage = 1 // CP_OEMCP
	wide := make([]uint16, len(output))
	n, err := windows.MultiByteToWideChar(consoleCodePage, 0, &[]byte(output)[0], int32(len(output)), &wide[0], int32(len(wide)))
	return string(utf16.Decode(wide[:n])), err
}

// launchScript runs a staged script, and removes it. No shell reads its arguments.
func (o *options) launchScript(ctx context.Context, env *function.Env, script string, args scriptArgs, _ bool) (Report, error) {
	words, err := proc.Split(string(args))
	var report Report
	if words = append([]string{script}, words...); err == nil {
		if powershell.Is(o.Shell) {
			words = powershell.Argv(o.Shell, append([]string{"-File"}, words...)...)
		} else if strings.EqualFold(filepath.Ext(script), ".ps1") {
			words = powershell.Argv("powershell", append([]string{"-File"}, words...)...)
		}
		report, err = o.run(ctx, env, line{words: words}, false)
	}
	if process, gone := os.FindProcess(report.PID); err == nil && o.Background && gone == nil {
		go func() {
			_, _ = process.Wait()
			_ = os.Remove(script)
		}()
		return report, nil
	} else if gone == nil {
		_ = process.Release()
	}
	_ = os.Remove(script)
	return report, err
}

// stage writes a file that only administrators and the command's user may read.
func (o *options) stage(env *function.Env, content io.Reader, suffix string) (string, error) {
	user := cmp.Or(o.Runas, env.Proc.User)
	if _, err := o.folder(env, user); err != nil {
		return "", err
	}
	if powershell.Is(o.Shell) {
		suffix = ".ps1" // it runs no other
	}
	path := filepath.Join(cmp.Or(o.Cwd, os.TempDir()), "__salt.tmp."+rand.Text()[:12]+suffix)
	file, err := store.CreatePrivate(path)
	if err != nil {
		return "", err
	}
	if err = cmp.Or(files.Copy(file, content), file.Close()); err == nil && user != "" {
		err = letRead(path, user)
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return path, err
}

func letRead(path, user string) error {
	sid, unknown := winacl.SID(user)
	access, err := winacl.Of(path)
	if err = cmp.Or(unknown, err); err != nil {
		return err
	}
	access.Entries = append(access.Entries,
		winacl.Entry{SID: sid, Mask: windows.FILE_GENERIC_READ | windows.FILE_GENERIC_EXECUTE})
	return winacl.Set(path, access)
}
