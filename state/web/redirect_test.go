package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestARedirectTellsAnotherServerNothing(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		user, _, _ := r.BasicAuth()
		fmt.Fprintf(w, "user=%s referer=%s", user, r.Referer())
	})
	own, other := httptest.NewServer(handler), httptest.NewServer(handler)
	defer own.Close()
	defer other.Close()
	client, err := NewClient(nil, TLS{})
	if err != nil {
		t.Fatal(err)
	}
	for to, want := range map[string]string{"/file": "user=ada referer=", own.URL: "user=ada referer=",
		other.URL: "user= referer="} {
		response, err := client.Get(strings.Replace(own.URL, "//", "//ada:pw@", 1) + "/?token=abc&to=" + url.QueryEscape(to))
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if string(got) != want {
			t.Errorf("to %s: got %q, want %q", to, got, want)
		}
	}
}
