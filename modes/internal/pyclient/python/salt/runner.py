"""Runners."""

from salt._bridge import MasterClient


class RunnerClient(MasterClient):
    kind, tag = "runner", "salt/run/"
