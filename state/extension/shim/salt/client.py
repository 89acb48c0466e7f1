"""How a runner or an engine reaches minions."""

from salt_clients import Caller, LocalClient

get_local_client = LocalClient

__all__ = ["Caller", "LocalClient", "get_local_client"]
