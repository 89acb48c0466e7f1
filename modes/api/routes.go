package api

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"

	"salt/state/value"
	"salt/transport/wire"
)

type route func(w http.ResponseWriter, r *http.Request) error

func (s *Server) handler(handle route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			s.fail(w, r, err)
		}
	}
}

func (s *Server) routes() (_ http.Handler, err error) {
	// The library panics at a pattern that is malformed or taken, and some of ours come from the config.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("under rest_cherrypy, give webhook_url, app_path and static_path plain paths that no other route has: %v", cause)
		}
	}()
	mux := http.NewServeMux()
	add := func(method, at string, handle route) {
		handler := s.handler(handle)
		if at = path.Join("/", at); at != "/" {
			mux.HandleFunc(method+" "+at, handler)
		}
		if !strings.HasSuffix(at, "...}") {
			mux.HandleFunc(method+" "+strings.TrimSuffix(at, "/")+"/{$}", handler)
		}
	}
	add("GET", "/", s.page(func(w http.ResponseWriter, r *http.Request) error {
		return reply(w, r, http.StatusOK, value.NewDict("return", "Welcome", "clients", value.Strings(clientNames())))
	}))
	add("POST", "/", s.commands(true))
	add("POST", "/run", s.commands(false))
	add("GET", "/events", s.events)
	add("GET", "/ws", s.websocket)
	add("GET", "/ws/{token}", s.websocket)
	add("POST", "/token", s.token)
	add("GET", "/stats", s.stats)
	add("GET", "/keys", s.page(s.keys))
	add("GET", "/keys/{id}", s.keys)
	add("POST", "/keys", s.generateKey)
	add("POST", s.HookPath+"/{tag...}", s.hook)
	mux.HandleFunc("POST "+path.Join("/", s.HookPath), s.handler(s.hook))
	if s.Sessions {
		add("GET", "/login", s.page(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("WWW-Authenticate", "Session")
			return reply(w, r, http.StatusOK, value.NewDict("status", nil, "return", "Please log in"))
		}))
		add("POST", "/login", s.login)
		add("POST", "/logout", s.logout)
		add("GET", "/minions", s.page(s.minions))
		add("GET", "/minions/{id}", s.minions)
		add("POST", "/minions", s.startJobs)
		add("GET", "/jobs", s.page(s.jobs))
		add("GET", "/jobs/{jid}", s.jobs)
	}
	if s.Sessions && s.provider.ForBrowsers() {
		add("GET", "/login/oidc", s.beginOIDC)
		add("GET", "/login/oidc/callback", s.finishOIDC)
	}
	if s.servesConsole() {
		s.addConsole(mux)
	}
	s.addFiles(mux)
	return mux, nil
}

func returning(results ...value.Value) *value.Dict {
	return value.NewDict("return", value.NewList(results...))
}

// runBody runs each command of the body, once adjust has seen them all. Without a session, each carries its own credentials.
func (s *Server) runBody(r *http.Request, needSession bool, adjust func([]*value.Dict) error) (results []value.Value, err error) {
	if needSession {
		if _, err := s.session(r, wire.Credentials{Token: tokenOf(r)}); err != nil {
			return nil, err
		}
	}
	commands, err := readCommands(r)
	if err == nil {
		err = adjust(commands)
	}
	for i := 0; i < len(commands) && err == nil; i++ {
		if needSession {
			commands[i].Set("token", tokenOf(r))
		}
		var more []value.Value
		more, err = s.run(r, commands[i])
		results = append(results, more...)
	}
	return results, err
}

func (s *Server) commands(needSession bool) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		results, err := s.runBody(r, needSession, func([]*value.Dict) error { return nil })
		if err != nil {
			return err
		}
		return reply(w, r, http.StatusOK, returning(results...))
	}
}

// query runs one command of ours in the request's session.
func (s *Server) query(r *http.Request, command ...value.Value) (*value.Dict, error) {
	results, err := s.run(r, value.NewDict(append(command, "token", tokenOf(r))...))
	if err != nil {
		return nil, err
	}
	found, ok := results[0].(*value.Dict)
	if !ok {
		return nil, errors.New(value.Str(results[0]))
	}
	return found, nil
}

func (s *Server) minions(w http.ResponseWriter, r *http.Request) error {
	grains, err := s.query(r, "client", "local", "tgt", cmp.Or(r.PathValue("id"), "*"), "fun", "grains.items")
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, returning(grains))
}

func (s *Server) startJobs(w http.ResponseWriter, r *http.Request) error {
	results, err := s.runBody(r, true, func(commands []*value.Dict) error {
		for _, command := range commands {
			command.Set("client", "local_async")
		}
		return nil
	})
	if err != nil {
		return err
	}
	answer, links := returning(results...), value.NewList()
	for _, result := range results {
		if jid := result.(*value.Dict).Text("jid"); jid != "" {
			links.Append(value.NewDict("href", "/jobs/"+jid))
		}
	}
	answer.Set("_links", value.NewDict("jobs", links))
	return reply(w, r, http.StatusAccepted, answer)
}

func (s *Server) jobs(w http.ResponseWriter, r *http.Request) error {
	if r.PathValue("jid") == "" {
		all, err := s.query(r, "client", "runner", "fun", "jobs.list_jobs")
		if err != nil {
			return err
		}
		return reply(w, r, http.StatusOK, returning(all))
	}
	job, err := s.query(r, "client", "runner", "fun", "jobs.list_job", "jid", r.PathValue("jid"))
	if err != nil {
		return err
	}
	returns := value.NewDict()
	for minion := range job.Dict("Result").All() {
		returns.Set(minion, job.Dict("Result").Dict(minion).Get("return"))
	}
	return reply(w, r, http.StatusOK, value.NewDict("info", value.NewList(job), "return", value.NewList(returns)))
}

func (s *Server) keys(w http.ResponseWriter, r *http.Request) error {
	command := []value.Value{"client", "wheel", "fun", "key.list_all"}
	if id := r.PathValue("id"); id != "" {
		command = []value.Value{"client", "wheel", "fun", "key.finger", "match", id}
	}
	record, err := s.query(r, command...)
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, value.NewDict("return", record.Dict("data").Get("return")))
}

// generateKey accepts a new key pair for a minion, and returns it as a tar file.
func (s *Server) generateKey(w http.ResponseWriter, r *http.Request) error {
	var id string
	results, err := s.runBody(r, tokenOf(r) != "", func(commands []*value.Dict) error {
		if len(commands) > 1 {
			return badRequest("the answer holds one key pair, so ask for one at a time")
		}
		command := commands[0]
		id = cmp.Or(command.Text("mid"), command.Text("id_"))
		command.Delete("mid")
		command.Update(value.NewDict("client", "wheel", "fun", "key.gen_accept", "id_", id))
		return nil
	})
	if err != nil {
		return err
	}
	pair := results[0].(*value.Dict).Dict("data").Dict("return")
	if !pair.Has("priv") {
		return badRequest("no key was made: give a valid mid, and force if it has an accepted key")
	}
	w.Header().Set("Content-Type", "application/x-tar")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "saltkeys-" + id + ".tar"}))
	archive := tar.NewWriter(w)
	defer archive.Close()
	for _, part := range [][2]string{{"minion.pub", pair.Text("pub")}, {"minion.pem", pair.Text("priv")}} {
		if archive.WriteHeader(&tar.Header{Name: part[0], Size: int64(len(part[1])), Mode: 0o600}) == nil {
			_, _ = archive.Write([]byte(part[1])) // nobody is left to tell
		}
	}
	return nil
}
