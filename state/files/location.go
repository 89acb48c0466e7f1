package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Scheme says where a Location is.
type Scheme uint8

// The schemes: salt://, file:// or a plain path, and http:// or https://.
const (
	Served Scheme = iota
	Local
	Web
)

// Location is a source that a state or a function names.
type Location struct {
	Scheme  Scheme
	Path    string // within the saltenv, on this machine, or on the web server
	Saltenv string

	given string
	web   *url.URL
}

// Locate reads a source. saltenv applies unless the URL names its own.
func Locate(source, saltenv string) (Location, error) {
	l := Location{given: source}
	var served bool
	if l.Path, l.Saltenv, served = SplitURL(source, saltenv); served {
		return l, nil
	}
	scheme, rest, isURL := strings.Cut(source, "://")
	switch scheme = strings.ToLower(scheme); {
	case !isURL || filepath.IsAbs(source):
		l.Scheme = Local
	case scheme == "file":
		l.Scheme, l.Path = Local, rest
	case scheme == "http" || scheme == "https":
		parsed, err := url.Parse(source)
		if err != nil {
			return l, fmt.Errorf("%s is not a valid URL", l)
		}
		l.Scheme, l.Path, l.web = Web, parsed.Path, parsed
	default:
		return l, fmt.Errorf("%s:// sources are not supported; use salt://, file://, http:// or https://", scheme)
	}
	if l.Scheme == Local && !filepath.IsAbs(l.Path) {
		return l, fmt.Errorf("Local file source %s is not an absolute path; for a file of the state tree write salt://%s", source, l.Path)
	}
	return l, nil
}

// String returns the source as it was written, without any password.
func (l Location) String() string { return RedactURL(l.given) }

// RedactURL hides the credentials of every http or https URL in text.
func RedactURL(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		if out.WriteString(before); !found {
			return out.String()
		}
		out.WriteString("://")
		authority := after[:strings.IndexAny(after+"/", "/ \n")]
		isWeb := strings.HasSuffix(strings.TrimSuffix(strings.ToLower(before), "s"), "http")
		if at := strings.LastIndex(authority, "@"); at >= 0 && isWeb {
			after = "<redacted>" + after[at:]
		}
		text = after
	}
}

// Missing reports whether err says that a Location does not exist.
func Missing(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, fs.ErrNotExist) }

// CachedPath returns where the cache keeps a location, whether or not it is there.
func (c *Client) CachedPath(l Location) (string, error) {
	if l.Scheme == Served {
		return c.servedPath(l.Saltenv, l.Path)
	}
	if l.Scheme == Local {
		return filepath.Join(c.cacheDir, "localfiles", WithoutColon(filepath.Clean(l.Path))), nil
	}
	host, name := strings.ReplaceAll(l.web.Host, ":", ""), strings.TrimPrefix(l.web.Path, "/")
	if l.web.RawQuery != "" {
		name += "-" + l.web.RawQuery
	}
	if !ValidSaltenv(l.Saltenv) || !ValidSaltenv(host) {
		return "", fmt.Errorf("%s (saltenv '%s') cannot be cached", l, l.Saltenv)
	}
	if clean, ok := CleanPath(name); !ok || clean != name || len(name) > 240 {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return filepath.Join(c.cacheDir, "extrn_files", l.Saltenv, host, name), nil
}

// Fetch opens any location. options apply to the web alone.
func (c *Client) Fetch(ctx context.Context, l Location, options Download) (*os.File, error) {
	switch l.Scheme {
	case Served:
		return c.Open(ctx, l.Saltenv, l.Path)
	case Local:
		return os.Open(l.Path)
	}
	return c.download(ctx, l, options)
}

// FetchAll returns the whole content of any location. The caller must not change the bytes.
func (c *Client) FetchAll(ctx context.Context, l Location, options Download) ([]byte, error) {
	if l.Scheme == Served {
		return c.Read(ctx, l.Saltenv, l.Path)
	}
	file, err := c.Fetch(ctx, l, options)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file)
}

// FetchPath returns a path on this machine with a location's content: its own if local, else in the cache.
func (c *Client) FetchPath(ctx context.Context, l Location, options Download) (string, error) {
	if l.Scheme == Served {
		return c.Cache(ctx, l.Saltenv, l.Path)
	}
	file, err := c.Fetch(ctx, l, options)
	if err != nil {
		return "", err
	}
	if file.Close(); l.Scheme == Local {
		return l.Path, nil
	}
	return c.CachedPath(l)
}

// ServedAt returns the location of a listed file, whose name may hold what a URL could not.
func ServedAt(saltenv, path string) Location {
	return Location{Scheme: Served, Path: path, Saltenv: saltenv, given: "salt://" + path + "?saltenv=" + saltenv}
}
