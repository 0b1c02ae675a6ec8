"""The agent has an error of its own, since it installs without the rest of graphsvc."""


class StartError(Exception):
    """An option or the driver keeps the agent from starting. The message is one line."""
