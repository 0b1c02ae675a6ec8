"""`graphsvc agent`, which is also installed alone as `graphsvc-agent`."""

from graphsvc.agent.command import add_arguments, run

__all__ = ["add_arguments", "run"]
