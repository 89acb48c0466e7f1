package wire

import "slices"

// Tally follows a job's updates. The master may repeat itself, above all after a reconnection; a Tally does not.
type Tally struct {
	JID      JID
	Key      string
	Targets  []MinionID
	Batch    bool
	Halted   string
	Reverted *Reverted
	// Results is for whoever feeds the tally to keep them in.
	Results []Result

	statuses map[MinionID]Status
	trouble  string
}

// Take returns what is new in an update. Minions that a list named in vain become results.
func (t *Tally) Take(update Update) (news Update) {
	if t.statuses == nil {
		t.statuses = map[MinionID]Status{}
	}
	if update.JID != "" {
		t.JID = update.JID
	}
	if update.Key != "" {
		t.Key = update.Key
	}
	if update.Trouble != "" && update.Trouble != t.trouble {
		t.trouble, news.Trouble = update.Trouble, update.Trouble
	}
	results := update.Results
	if update.Targets != nil && t.Targets == nil {
		t.Targets, t.Batch = slices.Concat(update.Targets, update.Missing), update.Batch
		news.JID, news.Targets, news.Batch = t.JID, update.Targets, t.Batch
		for _, minion := range update.Missing {
			results = append(results, Result{Minion: minion, Status: StatusNotConnected})
		}
	}
	for _, result := range results {
		// A late return is news too, though the target had been given up.
		if was := t.statuses[result.Minion]; !was.Ended() || was == StatusSilent && result.Status.Answered() {
			t.statuses[result.Minion] = result.Status
			news.Results = append(news.Results, result)
		}
	}
	for _, minion := range update.Sent {
		if t.statuses[minion] == StatusPending {
			t.statuses[minion] = StatusSent
			news.Sent = append(news.Sent, minion)
		}
	}
	t.Halted, news.Halted, news.Progress = update.Halted, update.Halted, update.Progress
	t.Reverted, news.Steps = update.Reverted, update.Steps
	return news
}

// Status returns where a target stands.
func (t *Tally) Status(minion MinionID) Status { return t.statuses[minion] }

// With lists the targets that have one of the statuses.
func (t *Tally) With(statuses ...Status) (minions []MinionID) {
	for _, minion := range t.Targets {
		if slices.Contains(statuses, t.statuses[minion]) {
			minions = append(minions, minion)
		}
	}
	return minions
}
