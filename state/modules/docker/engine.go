package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/config"
	"salt/state/need"
	"salt/state/value"
	"salt/state/web"
)

// The kinds of object, as the API's paths name them.
const (
	containers = "containers"
	images     = "images"
	networks   = "networks"
	volumes    = "volumes"
)

const maxAnswer = 64 << 20

// engine is the daemon, as one job reaches it.
type engine struct {
	env *function.Env
	// timeout limits a request that the daemon should answer at once.
	timeout time.Duration
}

func engineOf(env *function.Env) engine { return engine{env, time.Minute} }

type patience struct {
	Timeout time.Duration `arg:"client_timeout,keyword" default:"60" doc:"Seconds to wait for the engine's answer."`
}

func (p patience) engine(env *function.Env) engine { return engine{env, p.Timeout} }

// dial returns a client and the base of the API's URLs.
func (e engine) dial(ctx context.Context) (*http.Client, url.URL, error) {
	settings, err := config.Options[struct {
		URL     string `arg:"docker.url"`
		Version string `arg:"docker.version"`
	}](ctx, e.env)
	if err != nil {
		return nil, url.URL{}, err
	}
	variables, usual := e.env.Proc.Environ.All(), "/var/run/docker.sock"
	if podman := "/run/podman/podman.sock"; !localfs.Exists(usual) && localfs.Exists(podman) {
		usual = podman
	}
	address := cmp.Or(settings.URL, variables["DOCKER_HOST"], "unix://"+usual)
	scheme, place, _ := strings.Cut(address, "://")
	base := url.URL{Scheme: "http", Host: strings.TrimRight(place, "/")}
	if settings.Version != "" && settings.Version != "auto" {
		base.Path = "/v" + settings.Version
	}
	var security web.TLS
	if folder := certificateFolder(variables); folder != "" && scheme != "unix" {
		in := func(name string) string { return filepath.Join(folder, name) }
		security, scheme = web.TLS{CABundle: in("ca.pem"), Cert: in("cert.pem"), Key: in("key.pem")}, "https"
	}
	if base.Port() == "" && strings.HasPrefix(address, "tcp://") {
		base.Host += map[string]string{"tcp": ":2375", "https": ":2376"}[scheme]
	}
	client, err := web.NewClient(nil, security)
	if err != nil {
		return nil, base, err
	}
	transport := client.Transport.(*http.Transport)
	client.Timeout, transport.Proxy = 0, nil
	switch scheme {
	case "unix":
		base.Host = "docker"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", "/"+strings.TrimLeft(place, "/"))
		}
	case "https":
		base.Scheme = scheme
	case "tcp", "http":
	default:
		err = fmt.Errorf("the engine's address %s must start with unix://, tcp:// or https://", address)
	}
	return client, base, err
}

// certificateFolder is "" unless the docker command's variables ask for TLS.
func certificateFolder(variables map[string]string) string {
	if variables["DOCKER_TLS_VERIFY"] == "" {
		return variables["DOCKER_CERT_PATH"]
	}
	return cmp.Or(variables["DOCKER_CERT_PATH"], variables["DOCKER_CONFIG"], localfs.ExpandUser("~/.docker"))
}

// request is one call of the API.
type request struct {
	method, path string
	query        *value.Dict
	body         *value.Dict
	upload       io.Reader // a tar file, in place of body
	header       http.Header
}

func get(path string, query ...value.Value) request {
	return request{method: http.MethodGet, path: path, query: value.NewDict(query...)}
}

func post(path string, query ...value.Value) request {
	return request{method: http.MethodPost, path: path, query: value.NewDict(query...)}
}

func remove(path string, query ...value.Value) request {
	return request{method: http.MethodDelete, path: path, query: value.NewDict(query...)}
}

func (r request) with(body *value.Dict) request {
	r.body = body
	return r
}

// encodeQuery leaves out what is None or empty, and writes all but text as JSON.
func encodeQuery(query *value.Dict) (string, error) {
	encoded := url.Values{}
	for key, v := range query.All() {
		text, isText := v.(string)
		if dict, isDict := v.(*value.Dict); v == nil || v == "" || isDict && dict.Len() == 0 {
			continue
		}
		if !isText {
			var err error
			if text, err = value.JSON(v, value.JSONStyle{}); err != nil {
				return "", err
			}
		}
		encoded.Set(value.Str(key), text)
	}
	return encoded.Encode(), nil
}

func (r request) prepare(ctx context.Context, address url.URL) (prepared *http.Request, err error) {
	unsound := func(part string) bool { return part == "" || part == "." || part == ".." }
	if slices.ContainsFunc(strings.Split(r.path, "/"), unsound) {
		return nil, fmt.Errorf("a name in %s is empty or a path", r.path)
	}
	address.Path += "/" + r.path
	if address.RawQuery, err = encodeQuery(r.query); err != nil {
		return nil, err
	}
	content, kind := r.upload, "application/x-tar"
	if r.body != nil {
		text, err := value.JSON(r.body, value.JSONStyle{})
		if err != nil {
			return nil, err
		}
		content, kind = strings.NewReader(text), "application/json"
	}
	if prepared, err = http.NewRequestWithContext(ctx, r.method, address.String(), content); err != nil {
		return nil, err
	}
	if r.header != nil {
		prepared.Header = r.header
	}
	if content != nil {
		prepared.Header.Set("Content-Type", kind)
	}
	return prepared, nil
}

// refusal is the daemon's answer to a request that it did not carry out.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return fmt.Sprintf("Error %d: %s", r.status, r.message) }

func refused(err error, status int) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && r.status == status
}

func notFound(err error) bool { return refused(err, http.StatusNotFound) }

// open returns the answer as a stream, which may take as long as it needs.
func (e engine) open(ctx context.Context, r request) (io.ReadCloser, error) {
	client, base, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	prepared, err := r.prepare(ctx, base)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(prepared)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, need.Missing(need.Program, "docker", "Cannot reach the container engine: %v", failure)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		return response.Body, nil
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	parsed, _ := value.ParseJSON(data)
	fault, _ := parsed.(*value.Dict)
	return nil, refusal{response.StatusCode, strings.TrimSpace(cmp.Or(fault.Text("message"), string(data)))}
}

func (e engine) read(ctx context.Context, r request) ([]byte, error) {
	if e.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.timeout)
		defer cancel()
	}
	answer, err := e.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(http.MaxBytesReader(nil, answer, maxAnswer))
}

// ask returns the answer, which may be None.
func (e engine) ask(ctx context.Context, r request) (value.Value, error) {
	data, err := e.read(ctx, r)
	if err != nil || strings.TrimSpace(string(data)) == "" {
		return nil, err
	}
	return value.ParseJSON(data)
}

// unhurried is for a request that lasts as long as something else does.
func (e engine) unhurried() engine { return engine{env: e.env} }

func (e engine) do(ctx context.Context, r request) error {
	_, err := e.read(ctx, r)
	return err
}

func (e engine) dict(ctx context.Context, r request) (*value.Dict, error) {
	answer, err := e.ask(ctx, r)
	dict, _ := answer.(*value.Dict)
	return dict, err
}

func (e engine) list(ctx context.Context, r request) (all []*value.Dict, err error) {
	answer, err := e.ask(ctx, r)
	for _, item := range value.Listify(answer) {
		if dict, ok := item.(*value.Dict); ok {
			all = append(all, dict)
		}
	}
	return all, err
}

func (e engine) inspect(ctx context.Context, kind, name string) (*value.Dict, error) {
	if kind == containers || kind == images {
		name += "/json"
	}
	return e.dict(ctx, get(kind+"/"+name))
}

// find is inspect for what may be missing, and then is nil. The daemon also takes a name for the start of an id,
// so that "db" would find another's container; find does not.
func (e engine) find(ctx context.Context, kind, name string) (*value.Dict, error) {
	found, err := e.inspect(ctx, kind, name)
	if notFound(err) {
		return nil, nil
	}
	if foundByAccident(found, name) {
		return nil, err
	}
	return found, err
}

func foundByAccident(found *value.Dict, name string) bool {
	const shortestID = 12
	tagged := slices.ContainsFunc(tagsOf(found), func(tag string) bool { return path.Base(tag) == name+":latest" })
	return len(name) < shortestID && strings.HasPrefix(shortID(found), name) && nameOf(found) != name && !tagged
}

type named struct {
	Name string `arg:"name,required" doc:"Its name or id."`
}

func inspecting(kind string) func(context.Context, *function.Env, named) (*value.Dict, error) {
	return func(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
		return engineOf(env).inspect(ctx, kind, a.Name)
	}
}

func removing(kind string) func(context.Context, *function.Env, named) (bool, error) {
	return func(ctx context.Context, env *function.Env, a named) (bool, error) {
		return true, engineOf(env).do(ctx, remove(kind+"/"+a.Name))
	}
}
