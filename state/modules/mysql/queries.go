package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/source"
	"salt/state/value"
)

// answer is what some statements came to.
type answer struct {
	tables   []table
	affected int
	elapsed  time.Duration
}

func returnsRows(statement string) bool {
	words := strings.Fields(strings.ToUpper(strings.TrimLeft(statement, "( \t\r\n")) + " .")
	verbs := []string{"SELECT", "SHOW", "DESC", "EXPLAIN", "WITH", "CHECK", "ANALYZE", "OPTIMIZE", "REPAIR"}
	return slices.ContainsFunc(verbs, func(verb string) bool { return strings.HasPrefix(words[0], verb) })
}

// run sends the user's own statements in one session, which keeps the server's SQL mode.
func (c connection) run(ctx context.Context, env *function.Env, database string, all []string) (a answer, err error) {
	target, err := c.configure(ctx, env)
	if err != nil {
		return a, err
	}
	target.DBName, target.MultiStatements = database, true
	s, err := dial(ctx, target)
	if err != nil {
		return a, err
	}
	defer s.close()
	start := time.Now()
	for i, statement := range all {
		err = a.add(ctx, s, statement)
		if err != nil && len(all) > 1 {
			err = fmt.Errorf("%w, in statement %d", err, i+1)
		}
		if err != nil {
			break
		}
	}
	a.elapsed = time.Since(start)
	return a, err
}

func (a *answer) add(ctx context.Context, s session, statement string) error {
	if !returnsRows(statement) {
		result, err := s.conn.ExecContext(ctx, statement)
		if err != nil {
			return worded(err)
		}
		affected, err := result.RowsAffected()
		a.affected += int(affected)
		return err
	}
	t, err := s.table(ctx, statement)
	for _, row := range t.rows {
		for i, cell := range row {
			if cell != nil {
				row[i] = value.Str(cell)
			}
		}
	}
	a.tables = append(a.tables, t)
	return err
}

func (a answer) time() *value.Dict {
	rounded := func(x, scale float64) string { return value.FormatFloat(math.Round(x*scale) / scale) }
	seconds := a.elapsed.Seconds()
	human := rounded(seconds, 100) + "s"
	if seconds < 0.2 {
		human = rounded(seconds*1000, 10) + "ms"
	}
	return value.NewDict("human", human, "raw", rounded(seconds, 1e5))
}

// report has each row as a dict if byColumn is set.
func (a answer) report(byColumn bool) *value.Dict {
	report := value.NewDict("query time", a.time())
	if len(a.tables) == 0 || a.affected > 0 {
		report.Set("rows affected", a.affected)
	}
	if len(a.tables) == 0 {
		return report
	}
	rows := value.NewList()
	for _, t := range a.tables {
		for i, dict := range t.dicts() {
			if byColumn {
				rows.Append(dict)
			} else {
				rows.Append(value.Tuple(t.rows[i]))
			}
		}
	}
	columns := value.Tuple(value.Strings(a.tables[0].columns).Items)
	report.Update(value.NewDict("rows returned", len(rows.Items), "columns", columns, "results", rows))
	return report
}

type inDatabase struct {
	Database string `arg:"database,required" doc:"The database to run in."`
	connection
}

func query(ctx context.Context, env *function.Env, a struct {
	inDatabase
	Query string `arg:"query,required" doc:"The SQL."`
}) (function.Result, error) {
	answered, err := a.run(ctx, env, a.Database, []string{a.Query})
	if err != nil {
		return succeeded(env, err)
	}
	return function.Result{Value: answered.report(false)}, nil
}

func readScript(ctx context.Context, env *function.Env, path, saltenv string) ([]string, error) {
	location, err := files.Locate(path, env.SaltenvOr(saltenv))
	if err != nil {
		return nil, err
	}
	data, err := env.Files.FetchAll(ctx, location, files.Download{Opts: env.Opts})
	if files.Missing(err) {
		return nil, fmt.Errorf("File %s does not exist", location)
	}
	return statements(source.Decode(data)), err
}

func fileQuery(ctx context.Context, env *function.Env, a struct {
	inDatabase
	Path string `arg:"file_name,required" doc:"A path or a URL."`
}) (function.Result, error) {
	script, err := readScript(ctx, env, a.Path, "")
	if err != nil {
		return function.Result{}, err
	}
	answered, err := a.run(ctx, env, a.Database, script)
	if err != nil {
		return succeeded(env, err)
	}
	report := answered.report(false)
	if len(answered.tables) > 0 {
		var columns [][]string
		var results [][][]value.Value
		for _, t := range answered.tables {
			columns, results = append(columns, t.columns), append(results, t.rows)
		}
		report.Update(value.NewDict("columns", value.From(columns), "results", value.From(results)))
	}
	return function.Result{Value: report}, nil
}

type queryState struct {
	label
	inDatabase
	Output    string `arg:"output" doc:"A file for the result, or the word grain."`
	Grain     string `arg:"grain" doc:"The grain for the result."`
	Key       string `arg:"key" doc:"A key of that grain."`
	Overwrite bool   `arg:"overwrite" default:"true" doc:"If False, do nothing once the file or the grain is there."`
	CheckDB   bool   `arg:"check_db_exists" default:"true" doc:"Fail early if the database does not exist."`
}

// destination names where the result goes, and says whether something is there already.
func (a queryState) destination(env *function.Env) (kind, name string, filled bool) {
	if a.Output != "grain" {
		return "file", a.Output, localfs.IsFile(a.Output)
	}
	grain, filled := env.Grain(a.Grain)
	if a.Key == "" {
		return "grain", a.Grain, filled
	}
	keys, _ := grain.(*value.Dict)
	return "grain", a.Grain + ":" + a.Key, keys.Has(a.Key)
}

func (a queryState) keep(ctx context.Context, env *function.Env, report *value.Dict) error {
	if a.Output == "grain" {
		if a.Key != "" {
			grain, _ := env.Grain(a.Grain)
			keys, _ := grain.(*value.Dict)
			report = value.NewDict(a.Key, report)
			for key, v := range keys.All() {
				if key != a.Key {
					report.Set(key, v)
				}
			}
		}
		_, err := env.Call(ctx, "grains.setval", []value.Value{a.Grain, report}, nil)
		return err
	}
	rows := []value.Value{report}
	if report.Has("results") {
		rows = value.Listify(report.Get("results"))
	}
	var text strings.Builder
	for _, row := range rows {
		for column, cell := range row.(*value.Dict).All() {
			text.WriteString(value.Str(column) + ":" + value.Str(cell) + "\n")
		}
	}
	return localfs.Rewrite(ctx, env, a.Output, text.String())
}

func (a queryState) plan(env *function.Env, script func(context.Context) ([]string, error)) (function.Plan, error) {
	if a.Output == "grain" && a.Grain == "" {
		return function.Plan{}, errors.New("Error: output type 'grain' needs the grain parameter")
	}
	kind, name, filled := a.destination(env)
	if filled && !a.Overwrite {
		title := strings.ToUpper(kind[:1]) + kind[1:]
		return function.Unchanged("No execution needed. %s %s already set", title, name), nil
	}
	would, done := "Query would execute, storing result in "+kind+": "+name, "Executed. Output into "+name
	switch a.Output {
	case "":
		would, done = "Query would execute, not storing result", "Executed"
	case "grain":
		done = "Executed. Output into grain: " + name
	}
	// An earlier state may make the database or the file, so only a real run looks for them.
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		if a.CheckDB {
			if present, err := dbExists(ctx, env, database{a.Database, a.connection}); !present {
				return function.Failed("Database %s is not present", a.Database), err
			}
		}
		all, err := script(ctx)
		if err != nil {
			return function.Outcome{}, err
		}
		answered, err := a.run(ctx, env, a.Database, all)
		if err != nil {
			return function.Outcome{}, err
		}
		report := answered.report(true)
		if a.Output != "" {
			err = a.keep(ctx, env, report)
		}
		return function.Done(value.Repr(report), value.NewDict("query", done)), err
	}), nil
}

func planQuery(_ context.Context, env *function.Env, a struct {
	queryState
	Query string `arg:"query,required" doc:"The SQL."`
}) (function.Plan, error) {
	return a.plan(env, func(context.Context) ([]string, error) { return []string{a.Query}, nil })
}

func planQueryFile(_ context.Context, env *function.Env, a struct {
	queryState
	Path    string `arg:"query_file,required" doc:"A path or a URL."`
	Saltenv string `arg:"saltenv" doc:"The environment of a salt:// file."`
}) (function.Plan, error) {
	return a.plan(env, func(ctx context.Context) ([]string, error) { return readScript(ctx, env, a.Path, a.Saltenv) })
}
