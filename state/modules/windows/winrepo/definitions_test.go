package winrepo

import (
	"testing"

	"salt/state/value"
)

func TestDefinitions(t *testing.T) {
	file, _ := value.ParseJSON([]byte(`{"tool": {
		"1.0": {"full_name": "Tool 1", "msiexec": true, "install_flags": "/qn DIR=\"a b\"", "locale": "en_US"},
		"latest": {"full_name": "Tool", "uninstall_flags": "/S"}}}`))
	r := Repository{}
	if err := r.Add(file); err != nil {
		t.Fatal(err)
	}
	if r.Add(file) == nil || r.Add(value.NewDict("other", value.NewDict("1", value.NewDict()))) == nil || len(r) != 1 {
		t.Error("a second definition, or one without a full_name, must be refused")
	}
	for listed, want := range map[[2]string][2]string{
		{"Tool 1", ""}: {"tool", "1.0"}, {"Tool", "7.1"}: {"tool", "7.1"}, {"Other", ""}: {"Other", "Not Found"},
	} {
		if name, version := r.Identify(listed[0], listed[1]); name != want[0] || version != want[1] {
			t.Errorf("%v: got %s %s", listed, name, version)
		}
	}
	msi, _ := r.Find("tool", "1.0")
	if _, line := msi.Line(`C:\a b.msi`, true); line != `"msiexec" /I "C:\a b.msi" ALLUSERS=1 /qn DIR="a b"` {
		t.Error(line)
	}
	exe, _ := r.Find("tool", "7.1")
	if _, line := exe.Line(`C:\un.exe`, false); line != `"C:\un.exe" /S` {
		t.Error(line)
	}
}
