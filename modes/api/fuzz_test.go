package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func FuzzBody(f *testing.F) {
	kinds := []string{"application/x-www-form-urlencoded", "application/json", "application/x-yaml", "text/plain"}
	f.Add(uint8(0), "tgt=*&fun=a&fun=b&arg=[1]&arg=c;d&kwarg={e: 1}")
	f.Add(uint8(1), `[{"tgt": ["a"], "fun": "b", "batch": "10%"}]`)
	f.Add(uint8(2), "- &a {tgt: a, fun: b}\n- *a")
	f.Fuzz(func(t *testing.T, kind uint8, body string) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set("Content-Type", kinds[int(kind)%len(kinds)])
		commands, err := readCommands(r)
		if _, refused := errors.AsType[refusal](err); refused == (len(commands) > 0) {
			t.Fatalf("%d commands, and the error %v", len(commands), err)
		}
	})
}
