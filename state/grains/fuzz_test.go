package grains

import (
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzSystemFiles(f *testing.F) {
	f.Add("NAME=\"Debian GNU/Linux\"\r\nVERSION_ID='12.5'\n# a comment\nPRETTY_NAME=\"a \\\"b\\\" \\$c\"")
	f.Add(`ro root=/dev/vda1 title="a b" quiet`)
	f.Add("Windows Server 2012 R2 Datacenter")
	f.Fuzz(func(t *testing.T, text string) {
		kernelParameters(text)
		windowsEdition(text, len(text))
		release := assignments(text)
		addRelease(value.NewDict("os", shortName(release["NAME"])), release["VERSION_ID"])
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
		for key, v := range release {
			if again := assignments(`KEY="` + quote.Replace(v) + `"`)["KEY"]; again != v {
				t.Fatalf("%s is %q, which reads again as %q", key, v, again)
			}
		}
	})
}
