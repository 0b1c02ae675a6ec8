"""The small vocabularies of a verdict."""

from typing import Literal, TypeAlias

Blame: TypeAlias = Literal["hardware", "workload", "unknown"]
# Fix something first, restart without the faulty hosts, restart as it is, or collect more data.
Remedy: TypeAlias = Literal["fix", "restart_without_hosts", "restart", "collect"]
Step: TypeAlias = Literal[Remedy, "wait"]
JobState: TypeAlias = Literal["healthy", "slow", "hung", "failed", "corrupt", "unknown"]

HARMED_STATES = ("slow", "hung", "failed", "corrupt")
