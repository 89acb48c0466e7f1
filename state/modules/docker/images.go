package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

// event is one line of what the engine says as it pulls, pushes, builds or loads.
type event struct {
	ID, Status, Stream string
	// Error is deprecated since version 1.48 of the API, and ErrorDetail says the same.
	Error       string
	ErrorDetail struct{ Message string }
}

// follow returns the events, or the failure that ended them, which comes after a status that said all was well.
func (e engine) follow(ctx context.Context, r request) ([]event, error) {
	stream, err := e.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return readEvents(stream)
}

func readEvents(stream io.Reader) (events []event, _ error) {
	for decoder := json.NewDecoder(stream); ; {
		var next event
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		if failure := cmp.Or(next.ErrorDetail.Message, next.Error); failure != "" {
			return events, errors.New(strings.TrimSpace(failure))
		}
		if !slices.Contains([]string{"Downloading", "Extracting", "Pushing"}, next.Status) {
			events = append(events, next)
		}
	}
}

// splitReference returns a repository, and its tag or digest. Without one, the engine would take all of the tags.
func splitReference(image string) (repository, tag string) {
	if repository, sum, found := strings.Cut(image, "@"); found {
		return repository, sum
	}
	if before, last := cutLast(image); before != "" && !strings.Contains(last, "/") {
		return before, last
	}
	return image, "latest"
}

func (e engine) transfer(ctx context.Context, image string, r request) (*value.Dict, error) {
	r, err := e.loggedIn(ctx, r, image)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	events, err := e.follow(ctx, r)
	report := value.NewDict("Time_Elapsed", time.Since(began).Seconds(), "retcode", 0)
	kinds := map[string]string{
		"Pull complete": "Pulled", "Already exists": "Already_Pulled",
		"Pushed": "Pushed", "Layer already exists": "Already_Pushed",
	}
	for _, event := range events {
		if kind := kinds[event.Status]; kind != "" {
			value.Merge(report, value.NewDict("Layers", value.NewDict(kind, value.NewList(event.ID))), true)
		} else if status, found := strings.CutPrefix(event.Status, "Status: "); found {
			report.Set("Status", status)
		}
	}
	return report, err
}

func (e engine) pull(ctx context.Context, image string) (*value.Dict, error) {
	repository, tag := splitReference(image)
	return e.transfer(ctx, image, post(images+"/create", "fromImage", repository, "tag", tag))
}

type remoteImage struct {
	Image    string      `arg:"image,required" doc:"The image, with any tag."`
	Insecure value.Value `arg:"insecure_registry" doc:"Has no effect: the engine's own config says so."`
	patience
}

func pull(ctx context.Context, env *function.Env, a remoteImage) (*value.Dict, error) {
	return a.engine(env).pull(ctx, a.Image)
}

func push(ctx context.Context, env *function.Env, a remoteImage) (*value.Dict, error) {
	repository, tag := splitReference(a.Image)
	return a.engine(env).transfer(ctx, a.Image, post(images+"/"+repository+"/push", "tag", tag))
}

func tagsOf(image *value.Dict) []string {
	tags := value.Texts(value.Listify(image.Get("RepoTags")))
	return slices.DeleteFunc(tags, func(tag string) bool { return tag == "<none>:<none>" })
}

func listImages(ctx context.Context, env *function.Env, a listing) (*value.Dict, error) {
	entries, err := engineOf(env).list(ctx, get(images+"/json", "all", a.All))
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(image *value.Dict) bool { return !a.All && len(tagsOf(image)) == 0 })
	return a.byID(ctx, engineOf(env), images, entries)
}

func listTags(ctx context.Context, env *function.Env, _ function.NoArgs) (tags []string, err error) {
	entries, err := engineOf(env).list(ctx, get(images+"/json"))
	for _, image := range entries {
		tags = append(tags, tagsOf(image)...)
	}
	slices.Sort(tags)
	return tags, err
}

func resolveImageID(ctx context.Context, env *function.Env, a named) (value.Value, error) {
	image, err := engineOf(env).find(ctx, images, a.Name)
	return cmp.Or[value.Value](image.Get("Id"), false), err
}

type imageName struct {
	Repository string `arg:"repository" doc:"The name to give the image."`
	Tag        string `arg:"tag" default:"latest" doc:"Its tag."`
}

func (n imageName) String() string {
	if n.Repository == "" {
		return ""
	}
	return n.Repository + ":" + n.Tag
}

func (n imageName) give(ctx context.Context, e engine, image string) error {
	return e.do(ctx, post(images+"/"+image+"/tag", "repo", n.Repository, "tag", n.Tag))
}

func tag(ctx context.Context, env *function.Env, a struct {
	named
	imageName
	Force value.Value `arg:"force" doc:"Has no effect: a tag always moves."`
}) (bool, error) {
	return true, a.give(ctx, engineOf(env), a.Name)
}

// fetch opens a file of the file server's, of the web or of this machine.
func (e engine) fetch(ctx context.Context, source string) (*os.File, error) {
	location, err := files.Locate(source, e.env.SaltenvOr(""))
	if err != nil {
		return nil, err
	}

	return e.env.Files.Fetch(ctx, location, files.Download{Opts: e.env.Opts})
}

func (e engine) upload(ctx context.Context, source string, r request) ([]event, error) {
	file, err := e.fetch(ctx, source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r.upload = file
	return e.follow(ctx, r)
}

func importImage(ctx context.Context, env *function.Env, a struct {
	Source string `arg:"source,required" doc:"The tar file, as a path or a URL."`
	imageName
}) (*value.Dict, error) {
	began := time.Now()
	events, err := engineOf(env).upload(ctx, a.Source, post(images+"/create", "fromSrc", "-", "repo", a.String()))
	report := value.NewDict("Time_Elapsed", time.Since(began).Seconds(), "Image", a.String())
	for _, event := range events {
		report.Set("Id", event.Status) // the last is the id
	}
	return report, err
}

type loadArgs struct {
	Path string `arg:"path,required" doc:"The file, as a path or a URL."`
	imageName
}

func load(ctx context.Context, env *function.Env, a loadArgs) (*value.Dict, error) {
	e, began := engineOf(env), time.Now()
	events, err := e.upload(ctx, a.Path, post(images+"/load", "quiet", true))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, event := range events {
		label, names, _ := strings.Cut(strings.TrimSpace(event.Stream), ": ")
		if !strings.HasPrefix(label, "Loaded image") {
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			image, err := e.inspect(ctx, images, name)
			if err != nil {
				return nil, err
			}
			ids = append(ids, shortID(image))
		}
	}
	ids = slices.Compact(ids)
	report := value.NewDict("Time_Elapsed", time.Since(began).Seconds(), "Path", a.Path, "Layers", value.Strings(ids))
	if a.Repository == "" {
		return report, nil
	}
	report.Set("Image", a.String())
	if len(ids) == 1 {
		return report, a.give(ctx, e, ids[0])
	}
	if image, err := e.find(ctx, images, a.String()); image != nil || err != nil {
		return report, err
	}
	return nil, fmt.Errorf("%s holds %d images, and none is %s", a.Path, len(ids), a)
}

func shortID(object *value.Dict) string {
	id := strings.TrimPrefix(object.Text("Id"), "sha256:")
	return id[:min(len(id), 12)]
}

type rmiArgs struct {
	Names []string `arg:"*" doc:"The images. One that has other tags only loses this one."`
	Force bool     `arg:"force" doc:"Even if a stopped container uses it."`
	Prune bool     `arg:"prune" default:"true" doc:"Remove its untagged parents too."`
}

func (a rmiArgs) remove(ctx context.Context, e engine) *value.Dict {
	layers, tags, faults := value.NewList(), value.NewList(), value.NewList()
	for _, name := range a.Names {
		steps, err := e.list(ctx, remove(images+"/"+name, "force", a.Force, "noprune", !a.Prune))
		if err != nil {
			faults.Append(err.Error())
		}
		for _, step := range steps {
			if step.Text("Deleted") != "" {
				layers.Append(step.Get("Deleted"))
			} else if step.Text("Untagged") != "" {
				tags.Append(step.Get("Untagged"))
			}
		}
	}
	report := value.NewDict("Layers", layers, "Tags", tags, "retcode", min(len(faults.Items), 1))
	if len(faults.Items) > 0 {
		report.Set("Errors", faults)
	}
	return report
}

func rmi(ctx context.Context, env *function.Env, a rmiArgs) (function.Result, error) {
	report := a.remove(ctx, engineOf(env))
	return function.Result{Value: report, Retcode: report.Get("retcode").(int)}, nil
}
