"""The clients of Python Salt, for a master and minions that are not written in Python."""
