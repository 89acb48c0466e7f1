package machine

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// Socket is a TCP or UDP socket.
type Socket struct {
	Protocol      string // tcp, tcp6, udp or udp6
	Local, Remote netip.AddrPort
	// State is as netstat words it, such as LISTEN. A UDP socket without a peer has none.
	State          string
	Unsent, Unread int
	UID, Inode     int
}

var socketStates = [...]string{
	"", "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT",
	"CLOSE", "CLOSE_WAIT", "LAST_ACK", "LISTEN", "CLOSING", "SYN_RECV",
}

// Sockets lists the TCP and UDP sockets of this network namespace.
func Sockets() (sockets []Socket, _ error) {
	for _, protocol := range []string{"tcp", "tcp6", "udp", "udp6"} {
		all, err := rows("net/"+protocol, 10)
		if err != nil && protocol == "tcp" { // the kernel may lack IPv6
			return nil, err
		}
		for _, row := range all {
			if row[0] != "sl" {
				sockets = append(sockets, parseSocket(protocol, row))
			}
		}
	}
	return sockets, nil
}

func parseSocket(protocol string, row []string) Socket {
	unsent, unread, _ := strings.Cut(row[4], ":")
	socket := Socket{
		Protocol: protocol, Local: parseEndpoint(row[1]), Remote: parseEndpoint(row[2]),
		Unsent: int(hexadecimal(unsent)), Unread: int(hexadecimal(unread)),
		UID: number(row[7]), Inode: number(row[9]),
	}
	if state := int(hexadecimal(row[3])); state < len(socketStates) {
		socket.State = socketStates[state]
	}
	if strings.HasPrefix(protocol, "udp") && socket.State == "CLOSE" {
		socket.State = ""
	}
	return socket
}

func hexadecimal(digits string) uint32 {
	n, _ := strconv.ParseUint(digits, 16, 32) // the kernel's format is fixed
	return uint32(n)
}

// parseEndpoint reads an address that is written as 32-bit words in the machine's own byte order.
func parseEndpoint(text string) netip.AddrPort {
	words, port, _ := strings.Cut(text, ":")
	var raw []byte
	for ; len(words) >= 8; words = words[8:] {
		raw = binary.NativeEndian.AppendUint32(raw, hexadecimal(words[:8]))
	}
	address, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(address, uint16(hexadecimal(port)))
}

// SocketOwners finds a process for each socket's inode, as far as this user may look.
func SocketOwners() map[int]Process {
	owners := map[int]Process{}
	all, _ := Processes()
	for _, p := range all {
		for _, descriptor := range p.Descriptors() {
			digits, isSocket := strings.CutPrefix(p.OpenFile(descriptor), "socket:[")
			inode := number(strings.TrimSuffix(digits, "]"))
			if isSocket && owners[inode] == 0 {
				owners[inode] = p
			}
		}
	}
	return owners
}
