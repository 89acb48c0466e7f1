package overssh

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"salt/state/files"
	"salt/state/store"
)

// binaries are this program, and its builds for other systems.
type binaries struct {
	folder string
	// own is the path that still leads to this program after an upgrade has replaced its file, where there is one.
	own     string
	ownHash func() (string, error)
}

func newBinaries(folder, cacheDir string) binaries {
	own := ownProgram()
	return binaries{folder, own, sync.OnceValues(func() (string, error) { return rememberedHash(own, cacheDir) })}
}

func ownProgram() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	own, _ := os.Executable() // opening "" then fails
	return own
}

// BinaryFor returns the path of the binary for what "uname -sm" prints: this program, or a build in folder.
func BinaryFor(folder, system string) string {
	if platform := platformOf(system); platform != runtime.GOOS+"-"+runtime.GOARCH {
		return filepath.Join(folder, "salt-"+platform)
	}
	return ownProgram()
}

// rememberedHash spares each command the hashing of the whole binary, which takes as long as a ping.
func rememberedHash(path, cacheDir string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	note, identity := filepath.Join(cacheDir, "binary_hash"), files.IdentityOf(info)
	text, _ := os.ReadFile(note)
	if sum, ok := strings.CutPrefix(string(text), fmt.Sprint(identity)); ok && len(sum) == 64 {
		return sum, nil
	}
	settled := identity.Settled()
	sum, err := files.HashFile(path, files.SHA256)
	if err == nil && settled {
		_ = store.WriteFile(note, []byte(fmt.Sprint(identity)+sum), 0o600) // it only saves time
	}
	return sum, err
}

// build names this program, whichever system it is sent for.
func (b binaries) build() (string, error) {
	sum, err := b.ownHash()
	return sum[:min(len(sum), 16)], err
}

// platformOf turns what "uname -sm" prints into Go's names, as in linux-amd64.
func platformOf(system string) string {
	name, machine, _ := strings.Cut(strings.ToLower(system), " ")
	for prefix, architecture := range map[string]string{"x86_64": "amd64", "aarch64": "arm64", "i386": "386", "i686": "386", "armv": "arm"} {
		if strings.HasPrefix(machine, prefix) {
			machine = architecture
		}
	}
	// The host chose this text, and it becomes a file's name.
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, fmt.Sprintf("%.20s-%.20s", name, machine))
}

// send writes a line with the size and the hash of the binary for a system, and then the binary.
func (b binaries) send(to io.Writer, system string) error {
	platform := platformOf(system)
	path, hash := BinaryFor(b.folder, system), b.ownHash
	if path != b.own {
		hash = func() (string, error) { return files.HashFile(path, files.SHA256) }
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the host is %s; put this release's binary for that at %s", platform, path)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, noSize := file.Stat()
	sum, noHash := hash()
	if err := errors.Join(noSize, noHash); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(to, info.Size(), sum); err != nil {
		return err
	}
	return files.Copy(to, file)
}

// Verify fails unless this program has the hash.
func Verify(want string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	sum, err := files.HashFile(path, files.SHA256)
	if err == nil && sum != want {
		err = fmt.Errorf("%s has the hash %s, not %s", path, sum, want)
	}
	return err
}
