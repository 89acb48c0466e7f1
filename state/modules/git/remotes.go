package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/value"
)

// onlineTail is the arguments with which most functions that talk to a remote end.
type onlineTail struct {
	tuning
	runAs
	keyed
	quietly
	served
	encoded
}

func (t onlineTail) at(env *function.Env, c inCheckout) repository {
	return c.open(env, t.runAs).using(t.keyed, t.served)
}

func cloneInto(ctx context.Context, env *function.Env, a struct {
	inCheckout
	URL  string `arg:"url,required" doc:"The repository."`
	Name string `arg:"name" doc:"A folder inside cwd to clone into, in place of cwd itself."`
	tuning
	runAs
	keyed
	login
	quietly
	served
	encoded
}) (bool, error) {
	address, err := a.address(a.URL)
	if err != nil {
		return false, err
	}
	r := a.open(env, a.runAs).using(a.keyed, a.served)
	if a.Name == "" {
		r, a.Name = r.outside(), r.dir
	}
	return a.succeeded(ctx, r, []string{"clone"}, "--", address, a.Name)
}

type remoteName struct {
	Remote string `arg:"remote" doc:"The remote; git's choice by default."`
}

func fetchFrom(ctx context.Context, env *function.Env, a struct {
	inCheckout
	remoteName
	Force    bool      `arg:"force" doc:"Fetch branches that were rewritten."`
	Refspecs commaList `arg:"refspecs" doc:"What to fetch, in place of the remote's settings."`
	onlineTail
}) (*value.Dict, error) {
	verb := append([]string{"fetch"}, when(a.Force, "--force")...)
	out, err := a.command(ctx, a.at(env, a.inCheckout).chatty(), verb, append([]string{a.Remote}, a.Refspecs...)...)
	return parseFetch(out), err
}

// parseFetch reads lines such as " * [new tag]  v1 -> v1" and " + 1a2b...3c4d main -> origin/main".
func parseFetch(out string) *value.Dict {
	report := value.NewDict()
	note := func(kind string, name string) {
		report.Set(kind, value.NewList(append(value.Listify(report.Get(kind)), name)...))
	}
	for line := range strings.Lines(out) {
		before, _, isRef := strings.Cut(line, " -> ")
		fields := strings.Fields(strings.TrimLeft(before, " +*t"))
		if !isRef || len(fields) < 2 {
			continue
		}
		name := fields[len(fields)-1]
		old, current, moved := strings.Cut(fields[0], "..")
		switch {
		case strings.Contains(before, "[new tag]"):
			note("new tags", name)
		case strings.Contains(before, "[new branch]"):
			note("new branches", name)
		case strings.Contains(before, "[tag update]"):
			note("updated tags", name)
		case moved:
			change := value.NewDict(name, value.NewDict("old", old, "new", strings.TrimPrefix(current, ".")))
			value.Merge(report, value.NewDict("updated branches", change), false)
		}
	}
	return report
}

func pull(ctx context.Context, env *function.Env, a struct {
	inCheckout
	onlineTail
}) (string, error) {
	return a.command(ctx, a.at(env, a.inCheckout), []string{"pull"})
}

func push(ctx context.Context, env *function.Env, a struct {
	inCheckout
	remoteName
	Ref string `arg:"ref" doc:"What to push."`
	onlineTail
}) (string, error) {
	return a.command(ctx, a.at(env, a.inCheckout), []string{"push"}, a.Remote, a.Ref)
}

func submodule(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Command string `arg:"command,required" doc:"What to do, such as add, status or update."`
	onlineTail
}) (string, error) {
	return a.command(ctx, a.at(env, a.inCheckout), []string{"submodule", a.Command})
}

func listRemote(ctx context.Context, env *function.Env, a struct {
	Cwd    localfs.Path `arg:"cwd" doc:"The checkout, if remote is a name."`
	Remote string       `arg:"remote" default:"origin" doc:"A remote's name or URL."`
	Ref    string       `arg:"ref" doc:"Only the refs that match this."`
	tuning
	runAs
	keyed
	login
	reporting
	served
}) (map[string]string, error) {
	address, err := a.address(a.Remote)
	if err != nil {
		return nil, err
	}
	r := inCheckout{cmp.Or(a.Cwd, "/")}.open(env, a.runAs).using(a.keyed, a.served)
	out, err := a.command(ctx, r, []string{"ls-remote"}, address, a.Ref)
	return parseRefs(out), err
}

func remoteRefs(ctx context.Context, env *function.Env, a struct {
	URL   string `arg:"url,required" doc:"The repository."`
	Heads bool   `arg:"heads" doc:"Only branches."`
	Tags  bool   `arg:"tags" doc:"Only tags."`
	runAs
	keyed
	login
	reporting
	served
	Filter string `arg:"filter,keyword" doc:"Only the refs that match this."`
}) (map[string]string, error) {
	address, err := a.address(a.URL)
	if err != nil {
		return nil, err
	}
	verb := slices.Concat([]string{"ls-remote"}, when(a.Heads, "--heads"), when(a.Tags, "--tags"))
	r := repository{env: env, user: a.User}.outside().using(a.keyed, a.served)
	out, err := tuning{}.command(ctx, r, verb, address, a.Filter)
	return parseRefs(out), err
}

type redaction struct {
	Redact bool `arg:"redact_auth" default:"true" doc:"Hide the user and password of a URL."`
}

func (d redaction) remotesOf(ctx context.Context, r repository) (*value.Dict, error) {
	out, err := tuning{}.command(ctx, r, []string{"remote", "--verbose"})
	byName := value.NewDict()
	for _, line := range linefile.Split(out) {
		name, rest, _ := strings.Cut(line, "\t")
		if d.Redact {
			rest = files.RedactURL(rest)
		}
		for _, direction := range []string{"fetch", "push"} {
			if address, _, found := strings.Cut(rest, " ("+direction+")"); found {
				value.Merge(byName, value.NewDict(name, value.NewDict(direction, address)), false)
			}
		}
	}
	return byName, err
}

func (d redaction) remoteOf(ctx context.Context, r repository, name string) (*value.Dict, error) {
	all, err := d.remotesOf(ctx, r)
	if err == nil && !all.Has(name) {
		err = fmt.Errorf("Remote '%s' not present in git checkout located at %s", name, r.dir)
	}
	return all.Dict(name), err
}

func listRemotes(ctx context.Context, env *function.Env, a struct {
	inCheckout
	runAs
	redaction
	reporting
}) (*value.Dict, error) {
	return a.remotesOf(ctx, a.open(env, a.runAs))
}

type originOr struct {
	Remote string `arg:"remote" default:"origin" doc:"The remote's name."`
}

func getRemote(ctx context.Context, env *function.Env, a struct {
	inCheckout
	originOr
	runAs
	redaction
	reporting
}) (*value.Dict, error) {
	return a.remoteOf(ctx, a.open(env, a.runAs), a.Remote)
}

// setRemote changes a remote in place, since removing it would also forget its branches and what tracks them.
func setRemote(ctx context.Context, env *function.Env, a struct {
	inCheckout
	URL string `arg:"url,required" doc:"The repository."`
	originOr
	runAs
	login
	PushURL  string `arg:"push_url" doc:"Another URL to push to."`
	PushUser string `arg:"push_https_user" doc:"The user for it."`
	PushPass string `arg:"push_https_pass" doc:"That user's password."`
	reporting
}) (*value.Dict, error) {
	r := a.open(env, a.runAs)
	address, addressErr := a.address(a.URL)
	pushAddress, pushErr := login{a.PushUser, a.PushPass}.address(a.PushURL)
	known, err := redaction{}.remotesOf(ctx, r)
	if err := cmp.Or(addressErr, pushErr, err); err != nil {
		return nil, err
	}
	steps := [][]string{{"remote", "add", "--", a.Remote, address}}
	if known.Has(a.Remote) {
		steps[0][1] = "set-url"
	}
	if old := known.Dict(a.Remote); old.Text("push") != old.Text("fetch") {
		steps = append(steps, []string{"config", "--unset-all", "remote." + a.Remote + ".pushurl"})
	}
	if a.PushURL != "" {
		steps = append(steps, []string{"remote", "set-url", "--push", "--", a.Remote, pushAddress})
	}
	for _, step := range steps {
		if _, err := r.run(ctx, step...); err != nil {
			return nil, err
		}
	}
	return redaction{Redact: true}.remoteOf(ctx, r, a.Remote)
}
