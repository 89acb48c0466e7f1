package rollout

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Policy is how a job rolls over its targets. It is stored with the job.
type Policy struct {
	// Steps are sizes. Each ends before the next begins, and the last is a
	// sliding window for the rest. With none, every target starts at once.
	Steps []int `msgpack:"steps,omitempty"`
	// Wait is how long a freed slot stays empty.
	Wait time.Duration `msgpack:"wait,omitempty"`
	// Budget, if not nil, is how many targets may fail before the rollout halts for BudgetReason.
	Budget       *int   `msgpack:"budget,omitempty"`
	BudgetReason string `msgpack:"budget_reason,omitempty"`
	// Grace is how long a target may stay away before it is given up.
	Grace time.Duration `msgpack:"grace"`
	// OfflineUntil, if set, is how long a pending target that is away is waited for instead.
	OfflineUntil time.Time `msgpack:"offline_until,omitempty"`

	// Reboot and Check, if set, are how long a target that has answered keeps its slot for each of those.
	Reboot time.Duration `msgpack:"reboot,omitempty"`
	Check  time.Duration `msgpack:"check,omitempty"`
	Revert bool          `msgpack:"revert,omitempty"`
	// Pause halts the rollout after its first step.
	Pause bool `msgpack:"pause,omitempty"`
	// Domains, if any, are done one after another.
	Domains []Domain `msgpack:"domains,omitempty"`
}

// Domain is a part of the targets, of which no more than Window are in flight.
type Domain struct {
	Name   string `msgpack:"name,omitempty"`
	Window int    `msgpack:"window"`
}

// The reasons for which a rollout halts.
const (
	ReasonStop        = "stop"
	ReasonFailHard    = "failhard"
	ReasonMaxFail     = "max_fail"
	ReasonInterrupted = "interrupted"
	ReasonPaused      = "paused"
	// ReasonFailure is the first failure of a batch that has gates and was given no budget.
	ReasonFailure = "failure"
)

// ParseSteps reads a batch size such as "5", "10%" or the ramp "1,10%,50%", for total targets.
func ParseSteps(text string, total int) ([]int, error) {
	var steps []int
	for word := range strings.SplitSeq(text, ",") {
		size, ok := share(word, total)
		if zero, _ := share(word, math.MaxInt32); !ok || zero == 0 {
			return nil, fmt.Errorf("'%.40s' is not a batch size: give a number above 0, a percentage up to 100%%, or a ramp such as 1,10%%,50%%", text)
		}
		steps = append(steps, max(size, 1))
	}
	return steps, nil
}

// ParseBudget reads a number of failures such as "2" or "5%", for total targets.
func ParseBudget(text string, total int) (int, error) {
	budget, ok := share(text, total)
	if !ok {
		return 0, fmt.Errorf("'%.40s' is not a number of failures for a batch: give a number, or a percentage up to 100%%", text)
	}
	return budget, nil
}

// share rounds a percentage down. Salt also takes the sign first, as in "%10".
func share(word string, total int) (int, bool) {
	word = strings.TrimSpace(word)
	if strings.Count(word, "%") != 1 {
		n, err := strconv.ParseInt(word, 10, 32)
		return int(n), err == nil && n >= 0
	}
	percent, err := strconv.ParseFloat(strings.Trim(word, "%"), 64)
	return int(percent * float64(total) / 100), err == nil && percent >= 0 && percent <= 100
}
