package rig

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"salt/state/value"
)

// Password is every user's in APISettings.
const Password = "lovelace"

// APISettings are a master's, for a salt-api on port with every client. users are pairs of a name and its rules.
func APISettings(t testing.TB, port int, users ...value.Value) []value.Value {
	rules, file, lines := value.NewDict(users...), filepath.Join(t.TempDir(), "users"), ""
	for name := range rules.All() {
		lines += value.Str(name) + ":" + Password + "\n"
	}
	Write(t, file, lines)
	rules.Set("^filename", file)
	return []value.Value{
		"rest_cherrypy", value.NewDict("host", "127.0.0.1", "port", port, "disable_ssl", true),
		"netapi_enable_clients", value.NewList("local", "local_async", "runner", "runner_async", "wheel"),
		"external_auth", value.NewDict("file", rules),
	}
}

// StartAPI starts salt-api beside a master whose config gives it port, and returns its URL once both answer.
func (d *Daemon) StartAPI(port int) string {
	d.t.Helper()
	api := &Daemon{t: d.t, Dir: d.Dir, argv: slices.Replace(slices.Clone(d.argv), 1, 2, "api")}
	d.t.Cleanup(api.Kill)
	api.Start()
	d.Ask("cluster.status")
	url := fmt.Sprint("http://127.0.0.1:", port)
	Await(d.t, "salt-api answers", func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil
	})
	return url
}
