package wire

// ViewQuery asks for one page of what the web console shows.
type ViewQuery struct {
	Requester
	View string `msgpack:"view"`
	// Args is a dict, as the view declares it.
	Args Packed `msgpack:"args,omitempty"`
}

// View answers with a dict. It changes nothing.
const View Method[ViewQuery, Packed] = "console.view"
