package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// stageVariable tells this program, started again, which part of a machine it is.
const stageVariable = "SALT_TEST_MACHINE"

// play starts a machine's first process, whose end is the end of everything in it.
func (o order) play() ([]Result, error) {
	request, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	var complaints bytes.Buffer
	command := &exec.Cmd{
		Path: "/proc/self/exe", Env: append(environment(), stageVariable+"=init"), Stdin: bytes.NewReader(request), Stderr: &complaints,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC},
	}
	out, err := command.Output()
	var results []Result
	if err := errors.Join(err, json.Unmarshal(out, &results)); err != nil {
		return nil, fmt.Errorf("the machine did not start: %w\n%s", err, &complaints)
	}
	return results, nil
}

func runMachineStage() {
	stage := os.Getenv(stageVariable)
	if stage == "" {
		return
	}
	var o order
	err := json.NewDecoder(os.Stdin).Decode(&o)
	if err == nil && stage == "init" {
		err = o.beInit()
	} else if err == nil {
		err = o.playSteps()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// beInit builds the machine, and reaps orphans while a child plays the case.
func (o order) beInit() error {
	if os.Getpid() != 1 {
		return errors.New("refusing to build a machine outside its own namespaces")
	}
	if err := o.enter(); err != nil {
		return err
	}
	request, err := json.Marshal(o)
	if err != nil {
		return err
	}
	player := &exec.Cmd{Path: "/proc/self/exe", Env: append(environment(), stageVariable+"=player"), Stdin: bytes.NewReader(request), Stdout: os.Stdout, Stderr: os.Stderr}
	if err := player.Start(); err != nil {
		return err
	}
	for {
		if pid, err := syscall.Wait4(-1, nil, 0, nil); pid == player.Process.Pid || errors.Is(err, syscall.ECHILD) {
			return nil
		}
	}
}

const mounts = `mount --make-rprivate /
mount -t tmpfs scratch "$1"; cd "$1"; mkdir upper work root
mount -t overlay root -o lowerdir=/,upperdir=upper,workdir=work root; cd root
for d in tmp run dev srv; do mount -t tmpfs -o mode=755 $d $d; done; chmod 1777 tmp
for n in null zero full random urandom tty; do touch dev/$n; mount --bind /dev/$n dev/$n; done
mkdir dev/pts run/lock; mkdir -m 1777 dev/shm; mount -t devpts -o newinstance,ptmxmode=666 pts dev/pts
ln -s pts/ptmx dev/ptmx; ln -s /proc/self/fd dev/fd; ln -s fd/0 dev/stdin; ln -s fd/1 dev/stdout; ln -s fd/2 dev/stderr
mount -t proc proc proc; mount -t sysfs -o ro sys sys
mount --bind proc/sys/net proc/sys/net; mount --rbind proc/sys proc/sys; mount -o remount,bind,ro proc/sys
ip link set lo up
rm -rf etc/salt var/cache/salt etc/hosts etc/resolv.conf usr/local/bin/salt usr/local/bin/salt-*
[ -z "$2" ] || install -m 755 "$2" usr/local/bin/salt`

func (o order) enter() error {
	syscall.Umask(0o022)
	if out, err := exec.Command("sh", "-ec", mounts, "sh", o.Scratch, o.Binary).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	if err := errors.Join(syscall.Chroot(filepath.Join(o.Scratch, "root")), os.Chdir("/tmp"), syscall.Sethostname([]byte("box"))); err != nil {
		return err
	}
	var err error
	for tool := range strings.FieldsSeq("salt salt-call salt-master salt-minion salt-run salt-key salt-cp salt-api salt-proxy salt-ssh") {
		if o.PythonDir != "" {
			err = errors.Join(err, os.Symlink(filepath.Join(o.PythonDir, tool), "/usr/local/bin/"+tool))
		} else if tool != "salt" {
			err = errors.Join(err, os.Symlink("salt", "/usr/local/bin/"+tool))
		}
	}
	return errors.Join(err,
		write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 box\n"), write("/etc/resolv.conf", ""),
		write("/etc/salt/minion", "id: box\nfile_client: local\n"+quietGrains),
		write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true\nworker_threads: 3\n"+quietGrains))
}
