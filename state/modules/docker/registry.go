package docker

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/config"
	"salt/state/store"
	"salt/state/value"
)

// hub is the key under which the docker command keeps its login to the default registry.
const hub = "https://index.docker.io/v1/"

// registryKey gives one name to all the ways of writing a registry.
func registryKey(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, _, _ := strings.Cut(address, "/")
	if strings.EqualFold(host, "hub") || host == "docker.io" || strings.HasSuffix(host, ".docker.io") {
		return hub
	}
	return host
}

func registryOf(image string) string {
	first, _, found := strings.Cut(image, "/")
	if !found || !strings.ContainsAny(first, ".:") && first != "localhost" {
		return hub
	}
	return registryKey(first)
}

// registries returns the logins under docker-registries, and under pillar keys that end so.
func (e engine) registries(ctx context.Context) (*value.Dict, error) {
	const key = "docker-registries"
	pillar, err := e.env.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	setting, err := config.Option(ctx, e.env, key)
	all, _ := setting.(*value.Dict)
	all = all.Copy()
	for name := range pillar.All() {
		if strings.HasSuffix(value.Str(name), "-"+key) {
			all.Update(pillar.Dict(name))
		}
	}
	return all, err
}

func (e engine) loginsPath() string {
	folder, _ := e.env.Proc.Environ.Lookup("DOCKER_CONFIG")
	return filepath.Join(cmp.Or(folder, localfs.ExpandUser("~/.docker")), "config.json")
}

// readLogins returns the docker command's config, which may be empty.
func (e engine) readLogins() (*value.Dict, error) {
	data, err := os.ReadFile(e.loginsPath())
	if localfs.Absent(err) {
		return value.NewDict(), nil
	}
	if err != nil {
		return nil, err
	}
	parsed, err := value.ParseJSON(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.loginsPath(), err)
	}
	saved, _ := parsed.(*value.Dict)
	return saved.Copy(), nil
}

func credential(registry, user, password string) *value.Dict {
	return value.NewDict("username", user, "password", password, "serveraddress", registry)
}

func savedCredentials(auths *value.Dict) *value.Dict {
	all := value.NewDict()
	for address := range auths.All() {
		key, entry := registryKey(value.Str(address)), auths.Dict(address)
		pair, _ := base64.StdEncoding.DecodeString(entry.Text("auth"))
		user, password, found := strings.Cut(string(pair), ":")
		login := credential(key, user, password)
		// A registry that gave a token at the login takes that in place of the password.
		if entry.Text("identitytoken") != "" {
			login.Set("identitytoken", entry.Get("identitytoken"))
		}
		if found || login.Has("identitytoken") {
			all.Set(key, login)
		}
	}
	return all
}

// credentials returns the login for each registry: ours, or else the docker command's.
func (e engine) credentials(ctx context.Context) (*value.Dict, error) {
	saved, err := e.readLogins()
	if err != nil {
		return nil, err
	}
	all := savedCredentials(saved.Dict("auths"))
	ours, err := e.registries(ctx)
	for address := range ours.All() {
		key, entry := registryKey(value.Str(address)), ours.Dict(address)
		all.Set(key, credential(key, entry.Text("username"), entry.Text("password")))
	}
	return all, err
}

func authorisation(header string, credentials *value.Dict) http.Header {
	return http.Header{header: {base64.URLEncoding.EncodeToString([]byte(canonical(credentials.Copy())))}}
}

// loggedIn gives a request the login for an image's registry.
func (e engine) loggedIn(ctx context.Context, r request, image string) (request, error) {
	all, err := e.credentials(ctx)
	r.header = authorisation("X-Registry-Auth", all.Dict(registryOf(image)))
	return r, err
}

func login(ctx context.Context, env *function.Env, a struct {
	Registries []string `arg:"*" doc:"Some of the registries; the default is all."`
}) (function.Result, error) {
	e := engineOf(env)
	known, err := e.registries(ctx)
	if err != nil {
		return function.Result{}, err
	}
	saved, err := e.readLogins()
	if err != nil {
		return function.Result{}, err
	}
	if len(a.Registries) == 0 {
		a.Registries = value.Texts(known.Keys())
	}
	results, faults := value.NewDict(), value.NewList()
	for _, name := range a.Registries {
		key, user, password := registryKey(name), known.Dict(name).Text("username"), known.Dict(name).Text("password")
		err := fmt.Errorf("No match found for registry '%s'", name)
		if known.Has(name) {
			err = e.do(ctx, post("auth").with(credential(key, user, password)))
			results.Set(name, err == nil)
		}
		if err != nil {
			faults.Append(err.Error())
			continue
		}
		entry := value.NewDict("auth", base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
		value.Merge(saved, value.NewDict("auths", value.NewDict(key, entry)), false)
	}
	if err := os.MkdirAll(filepath.Dir(e.loginsPath()), 0o700); err != nil {
		return function.Result{}, err
	}
	retcode := min(len(faults.Items), 1)
	report := value.NewDict("retcode", retcode, "Errors", faults, "Results", results)
	err = store.WriteFile(e.loginsPath(), []byte(canonical(saved)+"\n"), 0o600)
	return function.Result{Value: report, Retcode: retcode}, err
}
