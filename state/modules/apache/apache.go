// Package apache asks and signals the Apache HTTP server, writes its config from data, and switches
// its modules, sites and config files. No state here restarts the server: have its service watch them.
package apache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/modules/cmd"
	"salt/state/modules/webutil"
	"salt/state/value"
)

// Modules returns apache, apache_module, apache_site and apache_conf.
func Modules() []function.Module {
	server := function.Module{
		Name: "apache",
		Functions: []function.Function{
			asking("version", "Return the server's version.", "-v", parseVersion),
			asking("fullversion", "Return the server's version and how it was built.", "-V", parseBuild),
			asking("modules", "List the static and the shared modules.", "-M", parseModules),
			asking("servermods", "List the modules that are compiled in.", "-l", parseCompiled),
			asking("directives", "Return the directives, each with its description.", "-L", parseDirectives),
			asking("vhosts", "Return the virtual hosts that share an address.", "-S", parseHosts),
			function.Define("signal", "Start, stop or restart the server, or test its config.", signal),
			function.Define("server_status", "Return the figures of mod_status.", serverStatus),
			function.Define("config", "Return a config that is given as data, and write it to a file.", config),
			function.Define("useradd", "Another name for webutil.useradd.", webutil.Add),
			function.Define("userdel", "Another name for webutil.userdel.", webutil.Delete),
		},
		States: []function.State{
			function.DefineState("configfile", "Write a config file that is given as data.", planConfig),
		},
	}
	var modules []function.Module
	for _, k := range kinds() {
		server.Functions = append(server.Functions, k.functions()...)
		modules = append(modules, k.states())
	}
	return append(modules, server)
}

func control(env *function.Env) string {
	if env.Proc.Which("apache2ctl") != "" {
		return "apache2ctl"
	}
	return "apachectl"
}

func asking(name, doc, flag string, parse func(output string) value.Value) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, _ function.NoArgs) (value.Value, error) {
		program := control(env)
		if program == "apachectl" && env.Proc.Which("httpd") != "" {
			program = "httpd" // Red Hat's apachectl takes no flags
		}
		output, err := cmd.Program{Argv: []string{program, flag}}.Output(ctx, env)
		return parse(output), err
	})
}

func parseVersion(output string) value.Value {
	first, _, _ := strings.Cut(output, "\n")
	_, version, _ := strings.Cut(first, ": ")
	return version
}

func parseBuild(output string) value.Value {
	defines := value.NewList()
	facts := value.NewDict("compiled_with", defines)
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if define, isDefine := strings.CutPrefix(line, "-D "); isDefine {
			defines.Append(define)
		} else if key, text, isFact := strings.Cut(line, ": "); isFact {
			facts.Set(strings.ReplaceAll(strings.ToLower(key), " ", "_"), strings.TrimSpace(text))
		}
	}
	return facts
}

func parseModules(output string) value.Value {
	modules := value.NewDict("static", value.NewList(), "shared", value.NewList())
	for line := range strings.Lines(output) {
		name, kind, _ := strings.Cut(strings.TrimSpace(line), " ")
		if list, known := modules.Get(strings.Trim(kind, "()")).(*value.List); known {
			list.Append(name)
		}
	}
	return modules
}

func parseCompiled(output string) value.Value {
	return slices.DeleteFunc(strings.Fields(output), func(word string) bool { return !strings.HasSuffix(word, ".c") })
}

func parseDirectives(output string) value.Value {
	directives := value.NewDict()
	for line := range strings.Lines(strings.ReplaceAll(output, "\n\t", "\t")) {
		if name, text, described := strings.Cut(strings.TrimSpace(line), "\t"); described {
			directives.Set(name, strings.ReplaceAll(text, "\t", "\n"))
		}
	}
	return directives
}

func parseHosts(output string) value.Value {
	addresses, hosts := value.NewDict(), value.NewDict()
	for line := range strings.Lines(output) {
		switch words := strings.Fields(line); {
		case strings.Contains(line, "is a NameVirtualHost"):
			hosts = value.NewDict()
			addresses.Set(words[0], hosts)
		case len(words) >= 4 && words[0] == "default":
			hosts.Set("default", value.NewDict("vhost", words[2], "conf", strings.Trim(words[3], "()")))
		case len(words) >= 5 && words[0] == "port":
			hosts.Set(words[3], value.NewDict("vhost", words[3], "conf", strings.Trim(words[4], "()"), "port", words[1]))
		}
	}
	return addresses
}

func signal(ctx context.Context, env *function.Env, a struct {
	Signal string `arg:"signal,required" doc:"start, stop, restart, graceful, graceful-stop, configtest, status or fullstatus."`
}) (function.Result, error) {
	argv := []string{control(env)}
	switch a.Signal {
	case "start", "stop", "restart", "graceful", "graceful-stop":
		argv = append(argv, "-k", a.Signal)
	case "configtest", "status", "fullstatus":
		argv = append(argv, a.Signal)
	default:
		return function.Result{}, fmt.Errorf("'%s' is not a signal of Apache's", a.Signal)
	}
	report, err := cmd.Program{Argv: argv}.Run(ctx, env)
	said := cmp.Or(report.Stderr, report.Stdout, `Command: "`+strings.Join(argv, " ")+`" completed successfully!`)
	return function.Result{Value: strings.TrimSpace(said), Retcode: report.Retcode}, err
}

func serverStatus(ctx context.Context, env *function.Env, a struct {
	Profile string `arg:"profile" default:"default" doc:"The key under apache.server-status that has url, user, pass and timeout."`
}) (*value.Dict, error) {
	configured, err := env.Call(ctx, "config.get", []value.Value{"apache.server-status:" + a.Profile}, nil)
	if err != nil {
		return nil, err
	}
	profile, _ := configured.Value.(*value.Dict)
	url := cmp.Or(profile.Text("url"), "http://localhost/server-status") + "?auto"
	answer, err := env.Call(ctx, "http.query", []value.Value{url}, value.NewDict(
		"username", profile.Get("user"), "password", profile.Get("pass"), "timeout",
		cmp.Or(profile.Get("timeout"), value.Value(5))))
	page, _ := answer.Value.(*value.Dict)
	if err != nil || page.Has("error") {
		return nil, cmp.Or(err, fmt.Errorf("the status page could not be read: %s", page.Text("error")))
	}
	board := value.NewDict()
	figures := value.NewDict("Scoreboard", board)
	for line := range strings.Lines(page.Text("body")) {
		key, text, isFigure := strings.Cut(strings.TrimSpace(line), ": ")
		switch {
		case key == "Scoreboard":
			for _, mark := range "_SRWKDCLGI." {
				board.Set(string(mark), strings.Count(text, string(mark)))
			}
		case isFigure:
			figures.Set(key, figure(text))
		}
	}
	return figures, nil
}

func figure(text string) value.Value {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return text
}
