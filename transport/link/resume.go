package link

import (
	"crypto/tls"
	"sync/atomic"
)

// Resume makes the links that e dials resume the latest one, for up to the week that TLS allows. Call it before the first.
func (e *Endpoint) Resume() { e.config.ClientSessionCache = &latestTicket{} }

// latestTicket holds one ticket for every address, since all of a minion's masters share a key.
type latestTicket struct {
	ticket atomic.Pointer[tls.ClientSessionState]
}

func (t *latestTicket) Get(string) (*tls.ClientSessionState, bool) {
	ticket := t.ticket.Load()
	return ticket, ticket != nil
}

func (t *latestTicket) Put(_ string, ticket *tls.ClientSessionState) { t.ticket.Store(ticket) }
