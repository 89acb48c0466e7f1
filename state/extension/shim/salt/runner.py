"""How a runner or an engine calls runners."""

from salt_clients import RunnerClient

__all__ = ["RunnerClient"]
