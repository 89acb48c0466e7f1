package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"salt/state/store"
	"salt/state/value"
	"salt/state/web"
)

// Download says how to fetch a Web location.
type Download struct {
	Opts     *value.Dict // the config, for its proxy, CA bundle and timeouts
	Digest   Digest      // if set, nothing else is accepted, and a cached copy that has it is used
	Reuse    bool        // without a Digest, use any cached copy
	UseETag  bool        // without a Digest, ask the server whether the cached copy is current
	Insecure bool        // do not verify the server's certificate
}

// MismatchError reports content that does not have the hash it should.
type MismatchError struct {
	Source string
	Want   Digest
	Got    string
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("Specified %s checksum for %s (%s) does not match actual checksum (%s)", e.Want.Type, e.Source, e.Want.Sum, e.Got)
}

func (c *Client) download(ctx context.Context, l Location, options Download) (*os.File, error) {
	cached, err := c.CachedPath(l)
	if err != nil {
		return nil, err
	}
	verified := options.Digest.Sum != ""
	var current *os.File
	if verified {
		current = openMatching(cached, options.Digest)
	} else if info, err := os.Stat(cached); err == nil && info.Mode().IsRegular() && (options.Reuse || options.UseETag) {
		current, _ = os.Open(cached) // failing that, it is fetched again
	}
	if current != nil && (verified || !options.UseETag) {
		return current, nil
	}
	var etag []byte
	if current != nil {
		etag, _ = os.ReadFile(cached + ".etag") // without one the request is unconditional
	}
	response, err := get(ctx, l, string(etag), options)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotModified {
			return current, nil
		}
	}
	if current != nil {
		current.Close()
	}
	if err != nil {
		return nil, err
	}
	return c.keepResponse(cached, l, response, options)
}

func (c *Client) keepResponse(cached string, l Location, response *http.Response, options Download) (*os.File, error) {
	sum, err := NewHash(cmp.Or(options.Digest.Type, SHA256))
	if err != nil {
		return nil, err
	}
	file, err := c.keep(cached, response.Body, sum, func(got string) error {
		if options.Digest.Sum != "" && got != options.Digest.Sum {
			return &MismatchError{Source: l.String(), Want: options.Digest, Got: got}
		}
		_ = os.Remove(cached + ".etag") // it describes the old content
		return nil
	})
	if err != nil {
		return nil, err
	}
	if options.Digest.Sum == "" {
		err = file.Sync() // no hash would show it to be torn after a crash
	}
	if etag := response.Header.Get("ETag"); err == nil && options.UseETag && etag != "" {
		err = store.WriteFile(cached+".etag", []byte(etag), 0o600)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

type statusError struct {
	status int
	source string
}

func (e statusError) Error() string {
	return fmt.Sprintf("HTTP %d: %s reading %s", e.status, http.StatusText(e.status), e.source)
}

func (e statusError) Is(target error) bool {
	return target == ErrNotFound && (e.status == http.StatusNotFound || e.status == http.StatusGone)
}

func get(ctx context.Context, l Location, etag string, options Download) (*http.Response, error) {
	client, err := web.NewClient(options.Opts, web.TLS{Insecure: options.Insecure})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.web.String(), nil)
	if err != nil {
		return nil, err
	}
	// Else an archive that a server labels as gzip-encoded would be unpacked on the way, and miss its hash.
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("User-Agent", web.UserAgent)
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("Error reading %s: %w", l, failure.Err)
	}
	if err == nil && response.StatusCode != http.StatusOK && (response.StatusCode != http.StatusNotModified || etag == "") {
		response.Body.Close()
		return nil, statusError{response.StatusCode, l.String()}
	}
	return response, err
}
