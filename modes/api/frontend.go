package api

import (
	"net/http"
	"os"
	"path"
	"strings"
)

// page gives a browser the web front end, if there is one, in place of data.
func (s *Server) page(data route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.App != "" && strings.Contains(r.Header.Get("Accept"), "text/html") {
			serveFile(w, r, s.App)
			return nil
		}
		return data(w, r)
	}
}

func (s *Server) addFiles(mux *http.ServeMux) {
	if at := path.Join("/", s.AppPath); s.App != "" && at != "/" {
		app := func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, s.App) }
		mux.HandleFunc("GET "+at, app)
		mux.HandleFunc("GET "+at+"/", app)
	}
	if s.Favicon != "" {
		mux.HandleFunc("GET /favicon.ico", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, s.Favicon) })
	}
	if s.Static != "" {
		mux.HandleFunc("GET "+path.Join("/", s.StaticPath, "{file...}"), func(w http.ResponseWriter, r *http.Request) {
			file, err := os.OpenInRoot(s.Static, r.PathValue("file"))
			serveOpened(w, r, file, err)
		})
	}
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	file, err := os.Open(name)
	serveOpened(w, r, file, err)
}

func serveOpened(w http.ResponseWriter, r *http.Request, file *os.File, err error) {
	if err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			http.ServeContent(w, r, info.Name(), info.ModTime(), file)
			return
		}
	}
	http.NotFound(w, r)
}
