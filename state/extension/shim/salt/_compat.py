"""Salt's old home for ipaddress."""

import ipaddress

__all__ = ["ipaddress"]
