// Package http makes web requests. A failed request is data with an "error" key,
// as in Salt; only arguments that make no sense are an error.
package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
	"salt/state/web"
	"salt/state/yaml"
)

// Module returns the http functions and states.
func Module() function.Module {
	return function.Module{
		Name: "http",
		Functions: []function.Function{
			function.Define("query", "Make a request and return the response.", query),
			function.Define("wait_for_successful_query", "Repeat a request until it succeeds.", waitForQuery),
		},
		States: []function.State{
			function.DefineState("query", "Make a request, every time, and check its status or text.", planQuery(0)),
			function.DefineState("wait_for_successful_query", "Repeat a request until its status or text is right.", planQuery(defaultWait)),
		},
	}
}

const defaultWait = 300 * time.Second

// request is the arguments that describe a request and the reading of its response.
type request struct {
	Method     string        `arg:"method" default:"GET" doc:"The method."`
	Params     *value.Dict   `arg:"params" doc:"Parameters to add to the URL."`
	Data       value.Value   `arg:"data" doc:"The body; a dict is sent as a form."`
	DataFile   string        `arg:"data_file" doc:"A file that holds the body."`
	HeaderDict *value.Dict   `arg:"header_dict" doc:"Headers."`
	HeaderList []string      `arg:"header_list" doc:"Headers, as 'Name: value'."`
	Username   string        `arg:"username" doc:"The user for basic authentication."`
	Password   string        `arg:"password" doc:"That user's password."`
	Decode     bool          `arg:"decode" doc:"Parse the body, into 'dict'."`
	DecodeType string        `arg:"decode_type" default:"auto" doc:"json, yaml or plain; by default as the server says."`
	DecodeBody bool          `arg:"decode_body" default:"true" doc:"Return the body as text, if it is."`
	Headers    value.Value   `arg:"headers" doc:"With True, return the response's headers. To send some, use header_dict."`
	Text       bool          `arg:"text" doc:"Return the body as 'text' too."`
	TextOut    string        `arg:"text_out" doc:"A file to write the body to."`
	RaiseError bool          `arg:"raise_error" default:"true" doc:"Count a status from 400 up as an error."`
	VerifySSL  *bool         `arg:"verify_ssl" doc:"Verify the server's certificate; by default, as the config says, or True."`
	CABundle   string        `arg:"ca_bundle" doc:"A file of the authorities to trust."`
	Cert       []string      `arg:"cert" doc:"A client certificate's file, or a list of it and its key's."`
	Agent      string        `arg:"agent" doc:"The User-Agent."`
	Timeout    time.Duration `arg:"timeout" doc:"Seconds to allow, in place of http_request_timeout."`
	Opts       *value.Dict   `arg:"opts" doc:"Config keys to override, such as proxy_host."`
	Backend    string        `arg:"backend" doc:"Has no effect: there is one client."`
	HideFields value.Value   `arg:"hide_fields" doc:"Has no effect: no field is logged."`
	Interval   time.Duration `arg:"request_interval" default:"0.2" doc:"When waiting, the seconds between requests."`
	Cookies    value.Value   `arg:"cookies,unsupported"`
	Session    value.Value   `arg:"persist_session,unsupported"`
	HeaderFile value.Value   `arg:"header_file,unsupported"`
	DataRender value.Value   `arg:"data_render,unsupported"`
	FormData   value.Value   `arg:"formdata,unsupported"`
}

type queryArgs struct {
	URL string `arg:"url,required" doc:"The URL."`
	request
	Status bool `arg:"status" doc:"Return the status."`
}

func form(d *value.Dict) string {
	var pairs []string
	for key, v := range d.All() {
		for _, item := range value.Listify(v) {
			pairs = append(pairs, url.QueryEscape(value.Str(key))+"="+url.QueryEscape(value.Str(item)))
		}
	}
	return strings.Join(pairs, "&")
}

func (a *queryArgs) body() (string, error) {
	if a.DataFile != "" {
		return localfs.ReadText(a.DataFile)
	}
	switch data := a.Data.(type) {
	case nil:
		return "", nil
	case value.Bytes:
		return string(data), nil
	case *value.Dict:
		return form(data), nil
	}
	return value.Str(a.Data), nil
}

func (a *queryArgs) build(ctx context.Context) (*http.Request, error) {
	body, err := a.body()
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, strings.ToUpper(a.Method), a.URL, strings.NewReader(body))
	if err != nil {
		return nil, errors.New(files.RedactURL(err.Error()))
	}
	if a.Params.Len() > 0 {
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+form(a.Params), "&")
	}
	r.Header.Set("User-Agent", cmp.Or(a.Agent, web.UserAgent))
	if r.Method == http.MethodPost {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for name := range a.HeaderDict.All() {
		r.Header.Set(value.Str(name), a.HeaderDict.Text(name))
	}
	for _, header := range a.HeaderList {
		name, text, _ := strings.Cut(header, ":")
		r.Header.Set(strings.TrimSpace(name), strings.TrimSpace(text))
	}
	if r.Host = r.Header.Get("Host"); a.Username != "" {
		r.SetBasicAuth(a.Username, a.Password)
	}
	return r, nil
}

func (a *queryArgs) client(env *function.Env) (*http.Client, error) {
	opts, pair := env.Opts, append(a.Cert, "", "")
	if a.Opts.Len() > 0 {
		opts = opts.Copy()
		opts.Update(a.Opts)
	}
	verify := *cmp.Or(a.VerifySSL, new(opts.Get("verify_ssl") != false))
	client, err := web.NewClient(opts, web.TLS{Insecure: !verify, CABundle: a.CABundle, Cert: pair[0], Key: pair[1]})
	if err == nil && a.Timeout > 0 {
		client.Timeout = a.Timeout
	}
	return client, err
}

func query(ctx context.Context, env *function.Env, a queryArgs) (*value.Dict, error) {
	request, buildErr := a.build(ctx)
	client, err := a.client(env)
	if err = cmp.Or(buildErr, err); err != nil {
		return nil, err
	}
	var body []byte
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = files.ReadAll(response.Body)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, which may hold secrets
	}
	if err == nil {
		return a.read(ctx, env, response, body)
	}
	result := value.NewDict("error", err.Error())
	if a.Status {
		result.Set("status", 0)
	}
	return result, context.Cause(ctx)
}

func (a *queryArgs) read(ctx context.Context, env *function.Env, response *http.Response, body []byte) (*value.Dict, error) {
	var text value.Value = string(body)
	if !a.DecodeBody || !utf8.Valid(body) {
		text = value.Bytes(body)
	}
	result := value.NewDict("body", text)
	if response.StatusCode >= http.StatusBadRequest && a.RaiseError {
		result.Update(value.NewDict("status", response.StatusCode, "error", "HTTP "+strings.Replace(response.Status, " ", ": ", 1)))
		return result, nil
	}
	if a.Status {
		result.Set("status", response.StatusCode)
	}
	if a.Headers == true {
		headers := value.NewDict()
		for _, name := range slices.Sorted(maps.Keys(response.Header)) {
			headers.Set(name, strings.Join(response.Header[name], ","))
		}
		result.Set("headers", headers)
	}
	plain := false
	if a.Decode {
		parsed, isData, err := decode(a.DecodeType, response.Header.Get("Content-Type"), body)
		if plain = !isData; err != nil {
			return nil, err
		} else if isData {
			result.Set("dict", parsed)
		}
	}
	if a.Text || plain {
		result.Set("text", text)
	}
	if a.TextOut != "" {
		return result, localfs.Replace(ctx, env, localfs.RealPath(a.TextOut), bytes.NewReader(body), localfs.Perms{})
	}
	return result, nil
}

func decode(kind, contentType string, body []byte) (parsed value.Value, isData bool, err error) {
	if kind == "auto" {
		kind = "plain"
		for _, known := range []string{"yaml", "json", "xml"} {
			if strings.Contains(cmp.Or(contentType, "json"), known) {
				kind = known
			}
		}
	}
	switch kind {
	case "plain":
		return nil, false, nil
	case "json":
		parsed, err = value.ParseJSON(body)
	case "yaml":
		parsed, err = yaml.Load(string(body))
	default:
		err = fmt.Errorf("decoding %s is not supported; set decode_type to json, yaml or plain", kind)
	}
	return parsed, true, err
}

// repeat calls attempt until it succeeds or the time is up.
func repeat(ctx context.Context, wait, interval time.Duration, attempt func() (bool, error)) error {
	for deadline := time.Now().Add(wait); ; {
		if done, err := attempt(); done || err != nil || !time.Now().Before(deadline) {
			return err
		}
		if function.Sleep(ctx, interval) != nil {
			return context.Cause(ctx)
		}
	}
}

func waitForQuery(ctx context.Context, env *function.Env, a struct {
	queryArgs
	Wait time.Duration `arg:"wait_for,keyword" default:"300" doc:"The seconds to keep trying."`
},
) (result *value.Dict, err error) {
	err = repeat(ctx, a.Wait, a.Interval, func() (bool, error) {
		result, err = query(ctx, env, a.queryArgs)
		return !result.Has("error"), err
	})
	return result, err
}
