package engine

import "salt/state/sls"

// machine decides which step may start next. It does no I/O.
//
// Ordinary steps run one at a time, in the plan's order. A parallel step starts
// once its requisites have ended and each earlier ordinary step has either
// ended or is itself waiting for a requisite.
type machine struct {
	parallel []bool
	waits    *sls.Waits
	limit    int // the most parallel steps at once; 0 for any number

	cursor  int   // every earlier step has started, or is waiting
	queue   []int // the ordinary steps that the cursor passed while they waited
	ready   []int // the parallel steps that wait only for room
	busy    bool  // an ordinary step is running
	running int   // parallel steps
	halted  bool
}

func newMachine(plan *sls.Plan, parallel []bool, limit int) *machine {
	return &machine{parallel: parallel, waits: plan.Waits(), limit: limit}
}

// next returns a step that must now be started, if there is one.
func (m *machine) next() (int, bool) {
	for !m.halted {
		switch step := m.cursor; {
		case len(m.ready) > 0 && (m.limit <= 0 || m.running < m.limit):
			step, m.ready = m.ready[0], m.ready[1:]
			m.running++
			return step, true
		case m.busy:
			return 0, false
		case len(m.queue) > 0 && m.waits.Met(m.queue[0]):
			step, m.queue, m.busy = m.queue[0], m.queue[1:], true
			return step, true
		case step == len(m.parallel):
			return 0, false
		case m.parallel[step]:
			if m.waits.Met(step) {
				m.ready = append(m.ready, step)
			}
		case !m.waits.Met(step):
			m.queue = append(m.queue, step)
		case len(m.queue) > 0:
			return 0, false
		default:
			m.cursor, m.busy = step+1, true
			return step, true
		}
		m.cursor++
	}
	return 0, false
}

// end records that a step which next returned is over.
func (m *machine) end(step int) {
	if m.parallel[step] {
		m.running--
	} else {
		m.busy = false
	}
	m.waits.End(step, func(freed int) {
		if m.parallel[freed] && freed < m.cursor {
			m.ready = append(m.ready, freed)
		}
	})
}

// idle reports that no step is running.
func (m *machine) idle() bool { return !m.busy && m.running == 0 }
