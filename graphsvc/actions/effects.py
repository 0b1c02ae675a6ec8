"""What all ways of changing the world share: a deadline, plain names, and no shell."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from graphsvc.actions.model import Action

# No leading dash, and nothing that a list, a range, a pattern or a remote shell gives a meaning.
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]{0,252}")
_MOST_OUTPUT = 64 << 20


class EffectError(Exception):
    """`uncertain` if something may have changed all the same."""

    def __init__(self, cause: str, *, uncertain: bool = False) -> None:
        super().__init__(cause)
        self.uncertain = uncertain


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        left = self._end - time.monotonic()
        if left <= 0:
            raise EffectError("it ran out of time", uncertain=True)
        return left


class Effector(Protocol):
    """`apply` and `undo` say what they did."""

    def describe(self, action: Action, undo: bool) -> list[str]:
        """Touches nothing, and raises `EffectError` for a name that is not plain."""

    def apply(self, action: Action) -> str: ...

    def undo(self, action: Action) -> str: ...

    def still_holds(self, action: Action) -> bool: ...


def plain(name: str) -> str:
    if not _PLAIN.fullmatch(name) or ".." in name or name.lower() == "all":
        raise EffectError(f"{name[:80]!r} could mean more than one thing in a command")
    return name


def run(
    words: Sequence[str],
    deadline: Deadline,
    environment: Mapping[str, str] | None = None,
    *,
    changes: bool = True,
) -> str:
    """The command's output. At the deadline it is killed, with its children."""
    timeout = deadline.left()
    # Files, since a child left running would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=_inherited() | dict(environment or {}),
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise EffectError(f"{words[0]} cannot be run: {error}") from error
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise EffectError(f"{words[0]} ran out of time", uncertain=changes) from None
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        output.seek(0)
        errors.seek(0)
        text, complaint = (f.read(_MOST_OUTPUT).decode(errors="replace") for f in (output, errors))
    if status:
        raise EffectError(f"{shlex.join(words)} exited with {status}: {brief(complaint or text)}")
    return text


def brief(text: str) -> str:
    words = "".join(each if each.isprintable() else " " for each in text[-2000:]).split()
    return " ".join(words)[-500:]


def _inherited() -> dict[str, str]:
    """Our own passwords and tokens are not for other programs."""
    return {name: text for name, text in os.environ.items() if not name.startswith("GRAPHSVC_")}
