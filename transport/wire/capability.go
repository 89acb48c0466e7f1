package wire

import "slices"

// Capability names a feature that one end of a link has. Each end announces its own in the
// handshake, and uses a feature that needs the other end only if that end announced it too.
// The first release announced none.
type Capability string

// The capabilities. Their names are part of the protocol.
const (
	// CanSurvey is a master that answers SurveyTree and ReadTree.
	CanSurvey Capability = "tree"
	// CanAwait is a master that answers AnnounceLeave.
	CanAwait Capability = "leave"
)

// Capabilities is what one end announced.
type Capabilities []Capability

// Has reports whether the capability was announced.
func (c Capabilities) Has(capability Capability) bool { return slices.Contains(c, capability) }

// OwnCapabilities are those of this release.
func OwnCapabilities() Capabilities { return Capabilities{CanAwait, CanSurvey} }
