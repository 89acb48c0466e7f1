package check

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"salt/state/engine"
	"salt/state/files"
	"salt/state/function"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/value"
)

func (c *checker) checkState(chunk *sls.Chunk) {
	state, faults := engine.Verify(c.env.Registry, chunk)
	inSalt := slices.Contains(saltFunctions(chunk.Module), chunk.Function)
	switch {
	// The salt module's states belong to the master, which runs orchestrations.
	case c.custom[chunk.Module], state == nil && inSalt && chunk.Module == "salt":
		return
	case c.reportBorrowed(chunk.FullName(), true, chunk.Saltenv, chunk.Position()):
		if state == nil {
			return
		}
	case state == nil && inSalt && systemOf(chunk.FullName()) != "":
		c.found(note, chunk.Saltenv, chunk.Position(), "the state %s is for %s, and is checked only there",
			chunk.FullName(), systemOf(chunk.FullName()))
		return
	case state == nil && inSalt:
		c.found(unsupported, chunk.Saltenv, chunk.Position(), "the state %s is not supported", chunk.FullName())
		return
	}
	for _, text := range faults {
		c.found(fault, chunk.Saltenv, chunk.Position(), "%s", text)
	}
	if state == nil {
		return
	}
	guessed := c.render(chunk.Saltenv, chunk.SLS).guessed
	c.checkStrays(state, chunk)
	if faults == nil && !guessed {
		c.checkValues(state, chunk)
	}
	if !guessed {
		c.checkSources(chunk)
		c.checkTemplate(chunk)
	}
	if chunk.Module == "module" {
		c.checkCalls(chunk)
	}
}

func (c *checker) checkStrays(state *function.State, chunk *sls.Chunk) {
	// Of the states that take any keyword, those with a template hand them to it; the rest have their own use for them.
	open := state.Signature().TakesAnyKeyword()
	if open && !state.Signature().Declares("template") {
		return
	}
	templated := open && value.Truthy(chunk.Get("template"))
	for _, stray := range engine.Strays(state, chunk) {
		s := note
		slip := isSlip(stray.Key, stray.Nearest)
		if !slip && !strings.HasPrefix(stray.Key, stray.Nearest) {
			stray.Nearest = ""
		}
		if slip && stray.Nearest != "" && !c.isArgument(stray.Key) {
			s = fault
		}
		if !templated || s == fault && !c.templateMentions(chunk, stray.Key) {
			c.found(s, chunk.Saltenv, stray.Position(), "%s", stray.Describe(chunk.FullName()))
		}
	}
}

// isArgument reports a word that some state takes, and so is no slip of the finger.
func (c *checker) isArgument(key string) bool {
	return slices.ContainsFunc(c.env.Registry.StateNames(), func(name string) bool { return c.env.Registry.State(name).Signature().Declares(key) })
}

func (c *checker) templateMentions(chunk *sls.Chunk, word string) bool {
	return strings.Contains(value.Str(chunk.Get("contents")), word) || slices.ContainsFunc(value.Listify(chunk.Get("source")), func(url value.Value) bool {
		path, saltenv, served := files.SplitURL(value.Str(url), chunk.Saltenv)
		text, err := c.env.Files.Read(c.ctx, saltenv, path)
		return !served || err != nil && !errors.Is(err, files.ErrNotFound) || bytes.Contains(text, []byte(word))
	})
}

// checkValues binds the arguments as a run would.
func (c *checker) checkValues(state *function.State, chunk *sls.Chunk) {
	arguments := engine.Arguments(state, chunk)
	if strings.Contains(value.Repr(arguments), "__slot__:") {
		return
	}
	err := state.Accepts(arguments)
	if err == nil {
		return
	}
	s, at := fault, chunk.Position()
	for _, a := range chunk.Arguments {
		if strings.HasPrefix(err.Error(), "'"+a.Key+"'") {
			at = a.Position()
		}
	}
	if strings.Contains(err.Error(), "not supported") {
		s = unsupported
	} else if c.render(chunk.Saltenv, chunk.SLS).starved && strings.Contains(err.Error(), "None") {
		s = note
	}
	c.found(s, chunk.Saltenv, at, "in %s, %v", chunk.FullName(), err)
}

func (c *checker) checkSources(chunk *sls.Chunk) {
	saltenv := chunk.SourceSaltenv()
	for _, a := range chunk.Arguments {
		// Any one of "source" will do; each of "sources" is needed.
		groups := [][]value.Value{value.Listify(a.Value)}
		if a.Key == "sources" {
			groups = slices.Collect(slices.Chunk(groups[0], 1))
		} else if a.Key != "source" && (a.Key != "name" || chunk.Module != "cmd" || !strings.HasSuffix(chunk.Function, "script") || chunk.Get("source") != nil) {
			continue
		}
		for _, urls := range groups {
			if len(urls) == 0 || slices.ContainsFunc(urls, func(url value.Value) bool { return c.mayExist(url, saltenv) }) {
				continue
			}
			s := fault
			if chunk.Get("onlyif") != nil || chunk.Get("unless") != nil {
				s = note
			}
			c.found(s, chunk.Saltenv, a.Position(), "%s", c.missingSource(urls, saltenv))
		}
	}
}

func sourceURL(entry value.Value) string {
	if pair, _ := entry.(*value.Dict); pair.Len() == 1 {
		// A source is the key to its hash, and a package's name the key to its source.
		key, v := pair.At(0)
		if entry = key; !strings.Contains(value.Str(key), "/") {
			entry = v
		}
	}
	return value.Str(entry)
}

func (c *checker) mayExist(entry value.Value, saltenv string) bool {
	path, saltenv, served := files.SplitURL(sourceURL(entry), saltenv)
	path = strings.Trim(path, "/")
	if !served || !c.roots.Has(saltenv) || path == "" {
		return true
	}
	if _, err := c.env.Files.Stat(c.ctx, saltenv, path); err == nil {
		return true
	}
	beneath, err := c.env.Files.List(c.ctx, saltenv, path, false)
	return err != nil || slices.ContainsFunc(beneath, func(e files.Entry) bool { return e.Path == path || strings.HasPrefix(e.Path, path+"/") })
}

func (c *checker) missingSource(urls []value.Value, saltenv string) string {
	url := sourceURL(urls[len(urls)-1])
	if len(urls) > 1 {
		return "None of the sources is in the tree; the last is " + url
	}
	_, saltenv, _ = files.SplitURL(url, saltenv)
	// A listing that fails only costs the hint.
	entries, _ := c.env.Files.List(c.ctx, saltenv, "", false)
	candidates := make([]string, len(entries))
	for i, entry := range entries {
		candidates[i] = "salt://" + entry.Path
	}
	return "The source " + url + " is not in the tree." + source.Suggestion(url, candidates)
}

// checkCalls checks the functions that a module state calls, in either of its syntaxes.
func (c *checker) checkCalls(chunk *sls.Chunk) {
	calls := slices.DeleteFunc(slices.Clone(chunk.Arguments), func(a sls.Argument) bool { return !strings.Contains(a.Key, ".") })
	if len(calls) == 0 {
		calls = chunk.Arguments[:1:1]
	}
	for _, a := range calls {
		name, _, _ := strings.Cut(a.Key, ":")
		if a.Key == "name" {
			name = chunk.Name
		}
		if !c.reportBorrowed(name, false, chunk.Saltenv, a.Position()) && !c.env.Registry.HasFunction(name) {
			s, message := c.unknownFunction(name)
			c.found(s, chunk.Saltenv, a.Position(), "%s", message)
		}
	}
}
