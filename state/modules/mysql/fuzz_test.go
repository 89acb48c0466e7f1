package mysql

import (
	"slices"
	"strings"
	"testing"
)

func FuzzStatements(f *testing.F) {
	f.Add("SELECT ';' -- a;\n; /* b; */ DELIMITER //\nCREATE PROCEDURE p() BEGIN x; END//\n/*!40101 SET a=`;` */ # c")
	f.Fuzz(func(t *testing.T, text string) {
		if slices.Contains(statements(text), "") {
			t.Fatal("a statement is empty")
		}
		quoted := "SELECT " + literal(text) + " AS " + identifier(text)
		if got := statements(quoted + ";" + quoted); !slices.Equal(got, []string{quoted, quoted}) {
			t.Fatalf("quoted, it was split as %q", got)
		}
	})
}

func FuzzGrant(f *testing.F) {
	f.Add("select (a, `b,c`), lock tables", "PROCEDURE `a.b`.c")
	f.Add("all", "*.*")
	f.Fuzz(func(t *testing.T, list, target string) {
		privileges, err := parsePrivileges(list)
		on, qualified := parseScope(target)
		if err != nil || !qualified {
			return
		}
		statement := wish{who{"u", "%"}, privileges, on}.grant()
		if got := statements(statement); !slices.Equal(got, []string{statement}) {
			t.Fatalf("%q is the statements %q", statement, got)
		}
		if again, _ := parseScope(on.sql()); again != on {
			t.Fatalf("%q read back as %q", on, again)
		}
	})
}

func FuzzOptionFile(f *testing.F) {
	f.Add("[client]\nuser = a # b\n[mysqld]\nport=1\n", `it's "#1"\`)
	f.Fuzz(func(t *testing.T, before, password string) {
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(password)
		file := before + "\n[client]\r\npassword = \"" + escaped + "\" # it's \"a\"\r\n"
		found := options{}
		if err := found.parse(file, "", func(_, _ string) error { return nil }); err != nil || found["password"] != password {
			t.Fatalf("read %q (%v)", found["password"], err)
		}
	})
}
