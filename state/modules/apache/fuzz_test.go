package apache

import (
	"testing"

	"salt/state/value"
)

func FuzzOutput(f *testing.F) {
	f.Add("Server version: Apache/2.4\n -D A=1\n core_module (static)\n core.c\nListen (a.c)\n\tA port\n")
	f.Add("*:80 is a NameVirtualHost\n default server a (/a:1)\n port 80 namevhost a (/a:1)\n")
	f.Fuzz(func(t *testing.T, output string) {
		for _, parse := range []func(string) value.Value{
			parseVersion, parseBuild, parseModules, parseCompiled, parseDirectives, parseHosts,
		} {
			if _, err := value.JSON(value.From(parse(output)), value.JSONStyle{}); err != nil {
				t.Fatal(err)
			}
		}
	})
}
