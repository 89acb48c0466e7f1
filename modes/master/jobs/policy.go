package jobs

import (
	"slices"
	"time"

	"salt/modes/master/rollout"
	"salt/transport/wire"
)

// Domain is the targets that share a value of the grain that a batch goes by.
type Domain struct {
	Name    string
	Minions []wire.MinionID
}

func (r Request) gates() *wire.Gates {
	if r.Batch == nil {
		return nil
	}
	return r.Batch.Gates
}

// policy works the request's sizes out for targets, and gives each its domain.
func (r Request) policy(targets []rollout.Target, now time.Time) (policy rollout.Policy, err error) {
	domains := map[wire.MinionID]int{}
	for i, domain := range r.Domains {
		for _, minion := range domain.Minions {
			domains[minion] = i
		}
	}
	reachable, reachableIn := 0, make([]int, max(len(r.Domains), 1))
	for i, t := range targets {
		targets[i].Domain = domains[t.Minion]
		if !t.Status.Ended() {
			reachable++
			reachableIn[targets[i].Domain]++
		}
	}
	if r.given != nil {
		return *r.given, nil
	}

	policy.Grace = r.Grace
	if r.WaitOffline > 0 {
		policy.OfflineUntil = now.Add(r.WaitOffline)
	}
	if r.Batch == nil {
		return policy, nil
	}
	if policy.Steps, err = rollout.ParseSteps(r.Batch.Size, reachable); err != nil {
		return policy, err
	}
	for i, domain := range r.Domains {
		steps, _ := rollout.ParseSteps(r.Batch.Size, reachableIn[i]) // it has just been read
		policy.Domains = append(policy.Domains, rollout.Domain{Name: domain.Name, Window: steps[len(steps)-1]})
	}
	policy.Wait = r.Batch.Wait
	if gates := r.gates(); gates != nil {
		addGates(&policy, *gates)
	}
	if r.Batch.FailHard {
		policy.Budget, policy.BudgetReason = new(0), rollout.ReasonFailHard
	} else if r.Batch.MaxFail != "" {
		policy.Budget, policy.BudgetReason = new(0), rollout.ReasonMaxFail
		*policy.Budget, err = rollout.ParseBudget(r.Batch.MaxFail, reachable)
	}
	return policy, err
}

func addGates(policy *rollout.Policy, gates wire.Gates) {
	if gates.Check != nil {
		policy.Check = gates.CheckTimeout
	}
	policy.Reboot = gates.RebootTimeout
	policy.Revert, policy.Pause = gates.Revert != nil, gates.Pause
	if policy.Check > 0 || policy.Reboot > 0 || policy.Revert {
		policy.Budget, policy.BudgetReason = new(0), rollout.ReasonFailure
	}
	// A plain window has no first step, so its first filling is made one.
	if policy.Pause && len(policy.Steps) == 1 {
		first := policy.Steps[0]
		if len(policy.Domains) > 0 {
			first = policy.Domains[0].Window
		}
		policy.Steps = slices.Insert(policy.Steps, 0, first)
	}
}
