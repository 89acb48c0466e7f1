"""The master's key and config functions."""

from salt._bridge import MasterClient


class WheelClient(MasterClient):
    kind, tag = "wheel", "salt/wheel/"


Wheel = WheelClient
