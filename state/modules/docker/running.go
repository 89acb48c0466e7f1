package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// blueprint is a container to make, with its arguments checked.
type blueprint struct {
	engine
	name, image string
	sections    *value.Dict
	attachments attachments
}

func (s spec) blueprint(e engine, name, image string) (b blueprint, err error) {
	b = blueprint{engine: e, name: name, image: image}
	if b.sections, err = s.sections(); err != nil {
		return b, err
	}
	b.attachments, err = readAttachments(s.Attached)
	return b, err
}

// body is the request that makes the container, on its first network.
func (b blueprint) body() *value.Dict {
	body, endpoints := creation(b.sections, b.image), value.NewDict()
	host := body.Dict(hostSection)
	if len(b.attachments) > 0 && !host.Has("NetworkMode") {
		first := b.attachments[0]
		host.Set("NetworkMode", first.network)
		endpoints.Set(first.network, first.settings())
	}
	// The API reads a MAC address in Config before version 1.52, and in an endpoint from 1.44.
	if address := body.Text("MacAddress"); address != "" {
		network := cmp.Or(host.Text("NetworkMode"), "default")
		value.Merge(endpoints, value.NewDict(network, value.NewDict("MacAddress", address)), false)
	}
	if endpoints.Len() > 0 {
		body.Set("NetworkingConfig", value.NewDict("EndpointsConfig", endpoints))
	}
	return body
}

// warningsOf returns what the engine said as it made a container, such as that it discarded a limit.
func warningsOf(container *value.Dict) []string {
	ours := func(warning string) bool { return strings.Contains(warning, "container-wide MacAddress") }
	return slices.DeleteFunc(value.Texts(value.Listify(container.Get("Warnings"))), ours)
}

// create makes the container, connected but not started, or else leaves nothing behind.
func (b blueprint) create(ctx context.Context) (*value.Dict, error) {
	created, err := b.dict(ctx, post(containers+"/create", "name", b.name).with(b.body()))
	if err != nil {
		return nil, err
	}
	container, err := b.container(ctx, created.Text("Id"))
	if err == nil {
		_, err = b.attachments.apply(ctx, b.engine, container)
	}
	if err != nil {
		return nil, errors.Join(err, b.do(context.WithoutCancel(ctx), remove(at(created), "v", true)))
	}
	container.Set("Warnings", created.Get("Warnings"))
	return container, nil
}

// replace sets the old container aside, still running, until its successor exists.
func (b blueprint) replace(ctx context.Context, old *value.Dict, timeout *int) (*value.Dict, error) {
	aside := b.name + "-replaced-" + strings.ToLower(rand.Text()[:6])
	if err := b.do(ctx, post(at(old, "rename"), "name", aside)); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // half a replacement is worse than either
	container, err := b.create(ctx)
	if err == nil {
		_, err = removal{Stop: true, Timeout: timeout}.of(ctx, b.engine, old)
	}
	if err != nil && container != nil {
		err = errors.Join(err, b.do(ctx, remove(at(container), "v", true)))
	}
	if err != nil {
		return nil, errors.Join(err, b.do(ctx, post(at(old, "rename"), "name", b.name)))
	}
	return container, nil
}

type runningArgs struct {
	named
	Image       string `arg:"image,required" doc:"Its image, which is pulled if it is missing."`
	Force       bool   `arg:"force" doc:"Replace it on every run."`
	WatchAction string `arg:"watch_action" default:"force" doc:"For watch: force replaces it; or give a signal."`
	Start       bool   `arg:"start" default:"true" doc:"If False, leave a stopped container stopped."`
	Grace       *int   `arg:"shutdown_timeout" doc:"Seconds until the old container is killed."`
	patience
	spec
}

// survey is how a container stands.
type survey struct {
	blueprint
	runningArgs
	present, picture *value.Dict // the container and the image; each may be nil
	differences      *value.Dict
}

func (a runningArgs) survey(ctx context.Context, env *function.Env) (s survey, err error) {
	s.runningArgs = a
	if s.blueprint, err = a.spec.blueprint(a.patience.engine(env), a.Name, a.Image); err != nil {
		return s, err
	}
	if s.present, err = s.find(ctx, containers, a.Name); err != nil {
		return s, err
	}
	if err := s.attachments.check(ctx, s.blueprint.engine); err != nil {
		return s, err
	}
	err = s.compare(ctx)
	return s, err
}

func (s *survey) compare(ctx context.Context) (err error) {
	s.picture, err = s.find(ctx, images, s.image)
	if s.picture != nil && s.present != nil && !s.newImage() {
		s.differences = s.receiptOf(s.present).differences(s.present, expect(s.sections, s.picture))
	}
	return err
}

func (s survey) newImage() bool {
	return strings.TrimPrefix(s.present.Text("Image"), "sha256:") != strings.TrimPrefix(s.picture.Text("Id"), "sha256:")
}

func (s survey) mustReplace() bool {
	return s.present != nil && (s.Force || s.newImage() || s.differences.Len() > 0)
}

func (s survey) mustStart() bool { return s.Start && stateOf(s.present) != running }

// findings are the changes that are known before anything is done.
func (s survey) findings() *value.Dict {
	changes := value.NewDict()
	if s.present != nil && s.newImage() {
		changes.Set("image", value.NewDict("old", s.present.Get("Image"), "new", s.picture.Get("Id")))
	}
	container := s.differences.Copy()
	if networks := s.attachments.differences(s.present); s.present != nil && networks.Len() > 0 {
		container.Set("Networks", networks)
	}
	if container.Len() > 0 {
		changes.Set("container", container)
	}
	return changes
}

func sentences(all []string) string {
	if len(all) == 1 {
		return all[0]
	}
	return strings.Join(all, ". ") + "."
}

func (s survey) settled() string {
	return "Container '" + s.name + "' is already configured as specified"
}

func planRunning(ctx context.Context, env *function.Env, a runningArgs) (function.Plan, error) {
	s, err := a.survey(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	changes, would := s.findings(), []string{s.settled()}
	switch {
	case s.present == nil:
		changes.Set("image", value.NewDict("old", nil, "new", s.picture.Get("Id")))
		would = []string{"Container '" + a.Name + "' would be created"}
	case s.mustReplace():
		would = []string{"Container '" + a.Name + "' would be replaced"}
	case changes.Len() == 0 && !s.mustStart():
		return function.Unchanged("%s", s.settled()), nil
	case changes.Len() > 0:
		would = append(would, "Network configuration would be updated")
	default:
		would = append(would, "Container would be started")
	}
	if a.Force {
		changes.Set("forced_update", true)
	}
	return function.Pending(sentences(would), changes, s.apply), nil
}

func (s survey) apply(ctx context.Context) (outcome function.Outcome, err error) {
	outcome.Changes = value.NewDict()
	if s.picture == nil {
		pulled, err := s.pull(ctx, s.image)
		if err != nil {
			return outcome, fmt.Errorf("Failed to pull %s: %w", s.image, err)
		}
		outcome.Changes.Set("image", pulled)
		if err := s.compare(ctx); err != nil {
			return outcome, err
		}
	}
	container, comments, err := s.configure(ctx, outcome.Changes)
	if err != nil {
		return outcome, err
	}
	outcome.Warnings = warningsOf(container)
	if s.Start || s.present == nil || container != s.present && stateOf(s.present) != stopped {
		if container, err = s.start(ctx, container); err != nil {
			return outcome, fmt.Errorf("Failed to start container '%s': %w", s.name, err)
		}
	}
	if before, after := stateOf(s.present), stateOf(container); before != after {
		outcome.Changes.Set("state", value.NewDict("old", before, "new", after))
		if before != nil {
			comments = append(comments, fmt.Sprintf("State changed from '%v' to '%v'", before, after))
		}
	}
	if s.present != nil && s.newImage() {
		comments = append(comments, "Container has a new image")
	}
	if s.Start && stateOf(container) != running {
		outcome.Verdict, comments = function.Failure, append(comments, "Container is not running")
	}
	outcome.Comment = sentences(comments)
	return outcome, nil
}

// configure leaves a container as it should be, but for its state, and adds what it did to changes.
func (s survey) configure(ctx context.Context, changes *value.Dict) (container *value.Dict, said []string, err error) {
	ids := value.NewDict()
	switch {
	case s.present == nil:
		container, err = s.create(ctx)
		said = []string{"Created container '" + s.name + "'"}
	case s.mustReplace():
		container, err = s.replace(ctx, s.present, s.Grace)
		said = []string{"Replaced container '" + s.name + "'"}
		ids.Set("removed", value.NewList(s.present.Get("Id")))
	default:
		said, err = s.attachments.apply(ctx, s.blueprint.engine, s.present)
		changes.Update(s.findings())
		return s.present, append([]string{s.settled()}, said...), err
	}
	if err != nil {
		return nil, nil, err
	}
	ids.Set("added", container.Get("Id"))
	changes.Update(s.findings())
	changes.Set("container_id", ids)
	return container, said, s.keepReceipt(container, expect(s.sections, s.picture))
}

// start returns the container as it is afterwards; nil if it has removed itself.
func (s survey) start(ctx context.Context, container *value.Dict) (*value.Dict, error) {
	action, made := "start", container != s.present
	if stateOf(container) == paused {
		action = "unpause"
	}
	if stateOf(container) != running {
		if err := s.do(ctx, post(at(container, action))); err != nil {
			return nil, err
		}
	}
	container, err := s.find(ctx, containers, container.Text("Id"))
	if made && container != nil { // an engine fills in some fields only now
		err = s.keepReceipt(container, expect(s.sections, s.picture))
	}
	return container, err
}

func watchRunning(ctx context.Context, env *function.Env, a runningArgs) (function.Plan, error) {
	if a.WatchAction == "force" {
		a.Force = true
		return planRunning(ctx, env, a)
	}
	return ensure.Change{
		Would:   "Signal " + a.WatchAction + " would be sent to container",
		Done:    "Sent signal " + a.WatchAction + " to container",
		Failed:  "Failed to signal container",
		Changes: value.NewDict("signal", a.WatchAction),
	}.By(func(ctx context.Context) error {
		return a.engine(env).do(ctx, post(containers+"/"+a.Name+"/kill", "signal", a.WatchAction))
	}), nil
}
