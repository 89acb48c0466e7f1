package firewalld

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// firewalld merges ports that touch into one range, so ports are compared by their numbers.

type portRange struct {
	low, high int
	protocol  string
}

func parsePorts(text string) (r portRange, numeric bool) {
	ports, protocol, _ := strings.Cut(text, "/")
	first, last, _ := strings.Cut(ports, "-")
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(cmp.Or(last, first), 10, 16)
	return portRange{int(min(low, high)), int(max(low, high)), protocol}, lowErr == nil && highErr == nil
}

func (r portRange) String() string {
	if r.low == r.high {
		return fmt.Sprintf("%d/%s", r.low, r.protocol)
	}
	return fmt.Sprintf("%d-%d/%s", r.low, r.high, r.protocol)
}

func (r portRange) without(other portRange) (rest []portRange) {
	if other.protocol != r.protocol || other.high < r.low || r.high < other.low {
		return []portRange{r}
	}
	if r.low < other.low {
		rest = append(rest, portRange{r.low, other.low - 1, r.protocol})
	}
	if other.high < r.high {
		rest = append(rest, portRange{other.high + 1, r.high, r.protocol})
	}
	return rest
}

// uncovered returns the parts of the ports that are not among the others.
func uncovered(ports, others []string) (left []string) {
	for _, text := range lacking(ports, others) {
		whole, numeric := parsePorts(text)
		if !numeric {
			left = append(left, text)
			continue
		}
		parts := []portRange{whole}
		for _, otherText := range others {
			other, numeric := parsePorts(otherText)
			if !numeric {
				continue
			}
			var rest []portRange
			for _, part := range parts {
				rest = append(rest, part.without(other)...)
			}
			parts = rest
		}
		for _, part := range parts {
			left = append(left, part.String())
		}
	}
	return left
}
