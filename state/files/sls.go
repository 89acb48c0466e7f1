package files

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// ReadSLS reads the file that a name such as "web.conf" stands for: web/conf.sls, or else web/conf/init.sls.
func (c *Client) ReadSLS(ctx context.Context, saltenv, name string) (path string, text []byte, err error) {
	for _, suffix := range []string{".sls", "/init.sls"} {
		path = strings.ReplaceAll(name, ".", "/") + suffix
		if text, err = c.Read(ctx, saltenv, path); !errors.Is(err, ErrNotFound) {
			break
		}
	}
	return path, text, err
}

// SLSNames lists the names of a saltenv's SLS files, sorted.
func (c *Client) SLSNames(ctx context.Context, saltenv string) ([]string, error) {
	entries, err := c.List(ctx, saltenv, "", false)
	var names []string
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(entry.Path, ".sls"); ok && entry.Kind == File {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(stem, "/init"), "/", "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
