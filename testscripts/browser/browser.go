// Package browser drives Debian's chromium through the web console, as a person would: by what the page says.
// The browser can reach loopback alone. A script error, or a breach of the page's policy, fails the test.
package browser

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"salt/testscripts/rig"
)

// Page is the browser's one tab.
type Page struct {
	t   testing.TB
	ctx context.Context
}

// Start skips the test where chromium is not installed.
func Start(t testing.TB) *Page {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program),
		chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.WindowSize(1240, 800), chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the browser says: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stop()
		watching.Wait()
	})
	return &Page{t, ctx}
}

// Do runs actions, which must succeed.
func (p *Page) Do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, rig.Patience)
	defer cancel()
	p.must(chromedp.Do(ctx, actions...))
}

func (p *Page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Open loads an address afresh.
func (p *Page) Open(url string) {
	p.t.Helper()
	p.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Await waits until a JavaScript expression is truthy.
func (p *Page) Await(expression string) {
	p.t.Helper()
	for began := time.Now(); time.Since(began) < rig.Patience; time.Sleep(10 * time.Millisecond) {
		// It fails while a page is being replaced.
		if holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); err == nil && holds {
			return
		}
	}
	p.t.Fatalf("never held: %s\nthe page says:\n%s", expression, p.Text())
}

// Timing returns how long ago the page began to load, and how much of that it waited for the master's data.
func (p *Page) Timing() (loaded, waited time.Duration) {
	p.t.Helper()
	times, err := chromedp.Run(p.ctx, chromedp.Evaluate[[2]float64](`[performance.now(), performance.getEntriesByType("resource")
		.filter(entry => entry.name.includes("/data/"))
		.reduce((sum, entry) => sum + entry.responseStart - entry.requestStart, 0)]`))
	p.must(err)
	return time.Duration(times[0] * 1e6), time.Duration(times[1] * 1e6)
}

// Text is what the page shows.
func (p *Page) Text() string {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	p.must(err)
	return text
}

// See waits until the page shows the texts in that order, however they are spaced.
func (p *Page) See(texts ...string) {
	p.t.Helper()
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(strings.Join(strings.Fields(text), ""))
	}
	p.Await(fmt.Sprintf(`(page => [%s].reduce((at, text) => at < 0 ? at : page.indexOf(text, at), 0) >= 0)(
		document.body.innerText.replace(/\s+/g, ""))`, strings.Join(quoted, ",")))
}

// Lacks fails if the page shows any of the texts.
func (p *Page) Lacks(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if shown := p.Text(); strings.Contains(shown, text) {
			p.t.Fatalf("the page shows %q:\n%s", text, shown)
		}
	}
}

// Press moves the keyboard's focus to the link or button with that label, in the dialog if one is open, and presses Enter.
func (p *Page) Press(label string) {
	p.t.Helper()
	p.Await(fmt.Sprintf(`(found => (found?.focus(), found && found === document.activeElement))(
		[...(document.querySelector("dialog") ?? document).querySelectorAll("a, button, summary")].find(
			control => control.innerText.replace(/\s+/g, "") === %q && control.checkVisibility()))`,
		strings.Join(strings.Fields(label), "")))
	// A new address is shown a moment later, and the next step must not act on the view that is leaving.
	p.Await(`navigation.onnavigate = event => { window.leaving = event.hashChange },
		window.onhashchange = () => { window.leaving = false }`)
	p.Do(chromedp.KeyEvent("\r"))
	p.Await("!window.leaving")
}

// Type replaces the text of a field, key by key.
func (p *Page) Type(name, text string) {
	p.t.Helper()
	p.Await(fmt.Sprintf(`(field => (field?.focus(), field?.select(), field))(document.getElementsByName(%q)[0])`, name))
	p.Do(chromedp.KeyEvent(text))
}

// LogIn fills in the console's form.
func (p *Page) LogIn(user, password string) {
	p.t.Helper()
	p.Type("username", user)
	p.Type("password", password+"\r")
}
