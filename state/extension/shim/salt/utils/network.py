"""This machine's addresses, for custom grains, which in Salt have no __salt__."""

from __future__ import annotations

import ipaddress
from typing import Any, Iterable

from salt_dunders import functions


def interfaces() -> Any:
    return functions["network.interfaces"]()


def ip_addrs(interface: str | None = None, include_loopback: bool = False) -> Any:
    return functions["network.ip_addrs"](interface=interface, include_loopback=include_loopback)


def ip_addrs6(interface: str | None = None, include_loopback: bool = False) -> Any:
    return functions["network.ip_addrs6"](interface=interface, include_loopback=include_loopback)


def in_subnet(cidr: str, addr: str | Iterable[str] | None = None) -> bool:
    """Whether any of the addresses, or else of this machine's, is in the network."""
    if addr is None:
        addr = ip_addrs() + ip_addrs6()
    network = ipaddress.ip_network(cidr, strict=False)
    return any(ipaddress.ip_address(one) in network for one in ([addr] if isinstance(addr, str) else addr))
