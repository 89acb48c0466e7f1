package views

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"salt/modes/master/internal/ledger"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

const (
	rowsOnPage    = 50
	causesOnPage  = 8
	entriesOnPage = 10
	mostGrains    = 8
)

type targetArgs struct {
	Target string `arg:"target"`
}

func (a targetArgs) compound() wire.Target {
	return wire.Target{Kind: "compound", Expression: wire.PackText(cmp.Or(strings.TrimSpace(a.Target), "*"))}
}

type fleetArgs struct {
	targetArgs
	paging
	// Show is connected, away or a status of drift.
	Show   string `arg:"show"`
	Cause  string `arg:"cause"`
	Grains string `arg:"grains"`
}

type minionRow struct {
	ID        wire.MinionID `salt:"id"`
	Connected bool          `salt:"connected"`
	Version   string        `salt:"version"`
	Drift     *ledger.Drift `salt:"drift"`
	Grains    []value.Value `salt:"grains"`
}

type fleetPage struct {
	Place   place          `salt:"place"`
	Counts  map[string]int `salt:"counts"`
	Causes  []ledger.Cause `salt:"causes"`
	Grains  []string       `salt:"grains"`
	Minions []minionRow    `salt:"minions"`
}

// drift is nil for a reader who may not know.
func (r reader) drift(ctx context.Context, minions []wire.MinionID) (ledger.Report, error) {
	if !r.can("runner", "drift.report") {
		return nil, nil
	}
	return r.master.Ledger.Report(ctx, minions)
}

func (r reader) fleet(ctx context.Context, args fleetArgs) (page fleetPage, err error) {
	minions, err := r.master.Preview(ctx, r.who, args.compound())
	if err != nil {
		return page, err
	}
	report, err := r.drift(ctx, minions)
	if err != nil {
		return page, err
	}
	present := r.master.Present()
	page.Counts = map[string]int{"all": len(minions)}
	byStatus := map[ledger.Status][]wire.MinionID{}
	for _, id := range minions {
		presence, status := "connected", report[id].Status
		if present[id] == "" {
			presence = "away"
		}
		page.Counts[presence]++
		page.Counts[string(status)]++
		shown := slices.Contains([]string{"", presence, string(status)}, args.Show)
		if shown && (args.Cause == "" || report[id].Has(args.Cause)) {
			byStatus[status] = append(byStatus[status], id)
		}
	}
	delete(page.Counts, "")
	chosen := byStatus[""]
	for _, status := range ledger.Statuses() {
		chosen = append(chosen, byStatus[status]...)
	}
	chosen, page.Place = cut(chosen, args.paging, rowsOnPage)
	causes := slices.DeleteFunc(report.Causes(), func(c ledger.Cause) bool { return c.Status == ledger.Unknown })
	page.Causes = first(causes, causesOnPage)
	for i := range page.Causes {
		page.Causes[i].Minions = nil
	}
	page.Grains = first(strings.Fields(strings.ReplaceAll(args.Grains, ",", " ")), mostGrains)
	for _, id := range chosen {
		grains, err := r.master.Roster.Data(ctx, storage.Grains, id)
		if err != nil {
			return page, err
		}
		row := minionRow{ID: id, Connected: present[id] != "", Version: brief(grains.Get("saltversion"))}
		if grains.Has("saltrelease") {
			row.Version += " (" + brief(grains.Get("saltrelease")) + ")"
		}
		if record, known := report[id]; known {
			row.Drift = &record
		}
		for _, path := range page.Grains {
			grain, _ := value.Traverse(grains, path, ":")
			row.Grains = append(row.Grains, brief(r.master.Secrets.Value(grain)))
		}
		page.Minions = append(page.Minions, row)
	}
	return page, nil
}

// brief is a value as a table's cell.
func brief(v value.Value) string {
	const longest = 200
	text := strings.Join(value.Texts(value.Listify(v)), ", ")
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}

type minionArgs struct {
	ID wire.MinionID `arg:"id,required"`
	paging
}

type historyEntry struct {
	ledger.Entry
	Time value.Value `salt:"time"`
}

type minionPage struct {
	ID      wire.MinionID  `salt:"id"`
	Address string         `salt:"address"`
	Grains  *value.Dict    `salt:"grains"`
	Drift   *ledger.Drift  `salt:"drift"`
	States  []ledger.State `salt:"states"`
	// Place is nil for a reader who may not see the history.
	Place   *place         `salt:"place"`
	History []historyEntry `salt:"history"`
}

func (r reader) minion(ctx context.Context, args minionArgs) (page minionPage, err error) {
	listed, _ := wire.Pack(value.NewList(string(args.ID))) // it is plain text
	matched, err := r.master.Preview(ctx, r.who, wire.Target{Kind: "list", Expression: listed})
	if err == nil && !slices.Contains(matched, args.ID) {
		err = wire.Errorf(wire.CodeNotFound, "There is no minion %.255q that you may address.", args.ID)
	}
	if err != nil {
		return page, err
	}
	page.ID = args.ID
	page.Address, _, _ = net.SplitHostPort(r.master.Present()[args.ID])
	if page.Grains, err = r.master.Roster.Data(ctx, storage.Grains, args.ID); err != nil {
		return page, err
	}
	report, err := r.drift(ctx, matched)
	if record, known := report[args.ID]; known {
		page.Drift, page.States = &record, record.States
	}
	if err != nil || !r.can("runner", "jobs.changes") {
		return page, err
	}
	entries, err := r.master.Ledger.Changes(ctx, args.ID)
	entries, at := cut(entries, args.paging, entriesOnPage)
	for _, entry := range entries {
		page.History = append(page.History, historyEntry{entry, entry.Stamp()})
	}
	page.Place = &at
	return page, err
}

type previewPage struct {
	Total   int             `salt:"total"`
	Away    int             `salt:"away"`
	Minions []wire.MinionID `salt:"minions"`
}

func (r reader) preview(ctx context.Context, args targetArgs) (previewPage, error) {
	minions, err := r.master.Preview(ctx, r.who, args.compound())
	page, present := previewPage{Total: len(minions), Minions: first(minions, rowsOnPage)}, r.master.Present()
	for _, id := range minions {
		if present[id] == "" {
			page.Away++
		}
	}
	return page, err
}
