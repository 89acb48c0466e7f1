// Package console holds the web console's files, as they are written: there is no build step.
//
// The page loads nothing from elsewhere and runs no inline script, and its policy makes
// the browser refuse to turn any text into markup. What minions return can only be text.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed files
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// ServeFile serves the file that the request's whole path names; the page itself if that is empty.
func ServeFile(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.URL.Path, "index.html")
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// The system's own table may be missing or odd, and a browser refuses a module of the wrong type.
	kinds := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	header := w.Header()
	header.Set("Content-Type", kinds[path.Ext(name)]+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
