package jobs

import "salt/transport/wire"

const (
	// shareBytes is how much of the backlog goes into one commit, for which every other job must wait.
	shareBytes = 512 << 10
	// backlogBytes bounds its memory. What is beyond goes into the next commit, however long that takes.
	backlogBytes = 64 << 20
	// answerBytes is what storing an answer is taken to cost beyond its data.
	answerBytes = 256
)

// backlog holds the answers to crowded jobs, oldest first, until a commit has room for them.
type backlog struct {
	turns  []wire.MinionID
	orders map[wire.MinionID][]Order
	bytes  int
}

var always = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// ready never waits if anything is held, and else is nil.
func (b *backlog) ready() <-chan struct{} {
	if len(b.turns) == 0 {
		return nil
	}
	return always
}

func (b *backlog) add(order Order) {
	if b.orders == nil {
		b.orders = map[wire.MinionID][]Order{}
	}
	minion := order.Answer.Minion
	b.turns, b.orders[minion] = append(b.turns, minion), append(b.orders[minion], order)
	b.bytes += answerBytes + len(order.Answer.Data)
}

// of takes one minion's answers out of turn, so that no news of its coming or going overtakes them.
func (b *backlog) of(minion wire.MinionID) []Order {
	orders := b.orders[minion]
	delete(b.orders, minion)
	for _, order := range orders {
		b.bytes -= answerBytes + len(order.Answer.Data)
	}
	return orders
}

// next takes one commit's share.
func (b *backlog) next() (orders []Order) {
	for keep := min(b.bytes-shareBytes, backlogBytes); len(b.turns) > 0 && b.bytes > keep; b.turns = b.turns[1:] {
		orders = append(orders, b.of(b.turns[0])...)
	}
	if len(b.turns) == 0 {
		*b = backlog{}
	}
	return orders
}
