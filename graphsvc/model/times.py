"""Times are seconds since the epoch everywhere, the graph included; people read them in UTC."""

from datetime import UTC, datetime


def iso(time: float) -> str:
    return datetime.fromtimestamp(round(time), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def clock(time: float) -> str:
    return datetime.fromtimestamp(round(time), UTC).strftime("%H:%M:%S")


def duration(seconds: float) -> str:
    seconds = abs(seconds)
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:.1f} days"
