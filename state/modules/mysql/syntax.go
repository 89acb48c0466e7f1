package mysql

import (
	"fmt"
	"strings"
)

// quotedLength is the length of the quoted text that sql starts with, or of all of sql if that never ends.
func quotedLength(sql string) int {
	quote := sql[0]
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && quote != '`', sql[i] == quote && i+1 < len(sql) && sql[i+1] == quote:
			i++
		case sql[i] == quote:
			return i + 1
		}
	}
	return len(sql)
}

func isQuote(c byte) bool { return c == '`' || c == '\'' || c == '"' }

// cut is strings.Cut for a separator that stands outside quotes and brackets.
func cut(sql, separator string) (before, after string, found bool) {
	for i, depth := 0, 0; i < len(sql); i++ {
		switch {
		case depth == 0 && strings.HasPrefix(sql[i:], separator):
			return sql[:i], sql[i+len(separator):], true
		case isQuote(sql[i]):
			i += quotedLength(sql[i:]) - 1
		case sql[i] == '(':
			depth++
		case sql[i] == ')':
			depth--
		}
	}
	return sql, "", false
}

func commaSeparated(sql string) (items []string) {
	for more := true; more; {
		var item string
		item, sql, more = cut(sql, ",")
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

func unquote(name string) string {
	if len(name) < 2 || !isQuote(name[0]) || name[len(name)-1] != name[0] {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
}

// privilege is one privilege, on one column or on the whole of something.
type privilege struct{ name, column string }

const (
	allPrivileges = "ALL PRIVILEGES"
	grantOption   = "GRANT OPTION"
)

// parsePrivileges reads a list such as "select (a, b), lock tables".
func parsePrivileges(list string) (privileges []privilege, err error) {
	for _, item := range commaSeparated(list) {
		name, columns, limited := strings.Cut(item, "(")
		name = strings.ToUpper(strings.Join(strings.Fields(name), " "))
		foreign := strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ ")
		if name == "" || foreign != "" || strings.Contains(" "+name+" ", " TO ") {
			return nil, fmt.Errorf("Invalid grant : '%s'", item)
		}
		if name == "ALL" {
			name = allPrivileges
		}
		if !limited {
			privileges = append(privileges, privilege{name: name})
			continue
		}
		for _, column := range commaSeparated(strings.TrimSuffix(columns, ")")) {
			privileges = append(privileges, privilege{name, strings.ToLower(unquote(column))})
		}
	}
	return privileges, nil
}

func privilegeList(privileges []privilege) string {
	var items []string
	for _, p := range privileges {
		if p.column == "" {
			items = append(items, p.name)
		} else {
			items = append(items, p.name+" ("+identifier(p.column)+")")
		}
	}
	return strings.Join(items, ", ")
}

// scope is what a grant is on. Either name may be "*".
type scope struct{ routine, database, table string }

// parseScope reads a scope as SQL writes it, such as "PROCEDURE `shop`.`order`".
func parseScope(sql string) (s scope, ok bool) {
	word, rest, _ := cut(sql, " ")
	switch word = strings.ToUpper(word); word {
	case "FUNCTION", "PROCEDURE":
		s.routine, sql = word+" ", rest
	case "TABLE":
		sql = rest
	}
	database, table, ok := cut(sql, ".")
	s.database, s.table = unquote(strings.TrimSpace(database)), unquote(strings.TrimSpace(table))
	return s, ok
}

func (s scope) sql() string {
	quote := func(name string) string {
		if name == "*" {
			return name
		}
		return identifier(name)
	}
	return s.routine + quote(s.database) + "." + quote(s.table)
}

// statements splits a script as the mysql client does. It leaves comments out, but for those that a server runs.
func statements(script string) (all []string) {
	var current strings.Builder
	end := func() {
		if statement := strings.TrimSpace(current.String()); statement != "" {
			all = append(all, statement)
		}
		current.Reset()
	}
	const command = "DELIMITER "
	delimiter := ";"
	for script != "" {
		isCommand := len(script) > len(command) && strings.EqualFold(script[:len(command)], command)
		switch {
		case isCommand && strings.TrimSpace(current.String()) == "":
			var line string
			line, script, _ = strings.Cut(script[len(command):], "\n")
			if words := strings.Fields(line); len(words) > 0 {
				delimiter = words[0]
			}
		case strings.HasPrefix(script, delimiter):
			script = script[len(delimiter):]
			end()
		case script[0] == '#' || strings.HasPrefix(script, "--") && (len(script) == 2 || script[2] <= ' '):
			_, script, _ = strings.Cut(script, "\n")
			current.WriteByte('\n')
		case strings.HasPrefix(script, "/*") && !strings.ContainsAny(script[2:min(len(script), 4)], "!+"):
			_, script, _ = strings.Cut(script[2:], "*/")
			current.WriteByte(' ')
		default:
			length := 1
			if isQuote(script[0]) {
				length = quotedLength(script)
			}
			current.WriteString(script[:length])
			script = script[length:]
		}
	}
	end()
	return all
}
