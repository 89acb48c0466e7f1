package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

// copyChunk is how much of a file one job carries.
const copyChunk = 4 << 20

type saltCopy struct {
	masterTool
	targetFlags
	chunked bool
	timeout time.Duration

	destination wire.Target
	results     map[wire.MinionID]*value.Dict
	failed      bool
}

func copyCommand() command {
	c := &saltCopy{masterTool: newMasterTool(), results: map[wire.MinionID]*value.Dict{}}
	var compound bool
	return command{
		arguments: "'<target>' <source>... <destination>",
		flags: slices.Concat(c.targetFlags.flags(&compound, "compound"), []cli.Flag{
			toggle(&c.chunked, "chunked C", "also copy folders, and keep each file's mode"),
			toggle(new(bool), "no-compression n", "not needed: nothing is compressed"),
			duration(&c.timeout, "timeout t", "give up a minion that is out of touch for `SECONDS`, plus gather_job_timeout"),
		}, c.masterTool.flags()),
		run: func(ctx context.Context, args []string) (err error) {
			if len(args) < 3 {
				return usagef("name a target, a source and a destination")
			}
			if c.destination, err = c.target(args[0], compound); err != nil {
				return err
			}
			return c.run(ctx, args[1:len(args)-1], args[len(args)-1])
		},
	}
}

func (c *saltCopy) run(ctx context.Context, sources []string, destination string) error {
	if !path.IsAbs(destination) {
		return usagef("the destination must be an absolute path, not '%s'", destination)
	}
	var transfers []transfer
	for _, source := range sources {
		more, err := c.plan(source, destination, len(sources) > 1 || strings.HasSuffix(destination, "/"))
		if err != nil {
			return err
		}
		transfers = append(transfers, more...)
	}
	err := c.connect(ctx)
	for i := 0; i < len(transfers) && err == nil; i++ {
		if t := transfers[i]; t.emptyFolder {
			err = c.send(ctx, c.destination, t.remote, nil, nil)
		} else {
			err = c.copyFile(ctx, t.local, t.remote)
		}
	}
	if wire.CodeOf(err) == wire.CodeNoMatch {
		return exit{statusNoMatch, err.Error()}
	}
	if err == nil {
		err = c.show(value.From(c.results), "")
	}
	if err == nil && c.failed {
		return exit{statusFailure, "ERROR: not every minion got every file"}
	}
	return refusal(err)
}

type transfer struct {
	local, remote string
	emptyFolder   bool
}

// plan lists what a source holds, so that what cannot be copied is refused before anything is.
func (c *saltCopy) plan(source, destination string, intoFolder bool) (transfers []transfer, err error) {
	named := path.Join(destination, filepath.Base(source))
	switch info, err := os.Stat(source); {
	case err != nil:
		return nil, err
	case !info.IsDir() && intoFolder:
		return []transfer{{local: source, remote: named}}, nil
	case !info.IsDir():
		return []transfer{{local: source, remote: destination}}, nil
	case !c.chunked:
		return nil, fmt.Errorf("%s is a directory; copy it with --chunked", source)
	}
	err = fs.WalkDir(os.DirFS(source), ".", func(inner string, entry fs.DirEntry, err error) error {
		t := transfer{local: filepath.Join(source, inner), remote: path.Join(named, inner)}
		if err != nil {
			return err
		}
		if t.emptyFolder = entry.IsDir(); t.emptyFolder {
			if children, err := os.ReadDir(t.local); err != nil || len(children) > 0 {
				return err
			}
		} else if info, err := os.Stat(t.local); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file, a link to one nor a folder, so nothing was copied; move it out of %s", t.local, source)
		}
		transfers = append(transfers, t)
		return nil
	})
	return transfers, err
}

// copyFile sends each further part only to the minions that took all the earlier ones.
func (c *saltCopy) copyFile(ctx context.Context, local, remote string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	kwargs := value.NewDict("name", filepath.Base(local))
	if info, err := file.Stat(); err == nil && c.chunked {
		kwargs.Set("mode", int(info.Mode().Perm()))
	}
	for target, buffer := c.destination, make([]byte, copyChunk); ; kwargs.Set("append", true) {
		n, err := io.ReadFull(file, buffer)
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		if err := c.send(ctx, target, remote, value.Bytes(buffer[:n]), kwargs); err != nil || last {
			return err
		}
		willing := value.NewList()
		for minion, results := range c.results {
			if results.Get(remote) == true || results.Get(path.Join(remote, kwargs.Text("name"))) == true {
				willing.Append(string(minion))
			}
		}
		if target, err = invoke.NewTarget("list", willing); err != nil || len(willing.Items) == 0 {
			return err
		}
	}
}

func (c *saltCopy) send(ctx context.Context, target wire.Target, remote string, chunk value.Value, kwargs *value.Dict) error {
	call, err := invoke.NewCall("cp.recv", []value.Value{remote, chunk}, kwargs)
	if err != nil {
		return err
	}
	p := wire.Publication{Job: wire.Job{Calls: []wire.Call{call}, Target: target}, Timeout: c.timeout}
	_, err = c.master.Publish(ctx, p, func(_ *wire.Tally, news wire.Update) error {
		for _, result := range news.Results {
			written, ok := result.Shown().(*value.Dict)
			if !ok || result.Exit() != 0 {
				written = value.NewDict(remote, result.Shown())
			}
			// A Python minion may answer with a bare True, or with False under the path.
			for _, outcome := range written.All() {
				c.failed = c.failed || outcome != true
			}
			c.results[result.Minion] = c.results[result.Minion].Copy()
			c.results[result.Minion].Delete(path.Join(remote, kwargs.Text("name"))) // what an earlier part said no longer holds
			c.results[result.Minion].Update(written)
		}
		return nil
	})
	return err
}
