"""Binds an approval to what its giver was shown.

The terms are three words: the mode, a digest of the deed, and a digest of the limits that an
override would pass. They are no secret, and grant nothing.
"""

import re

from graphsvc.actions.model import Action, Blast
from graphsvc.actions.planning import digest, listed
from graphsvc.model.errors import InputError

# Such a refusal has no cause to remove. It stands until the next attempt.
LOOK_AGAIN = "; look again"
_FORM = re.compile(r"(dry|real)-[0-9a-f]{10}-[0-9a-f]{10}")


def terms_of(action: Action, dry: bool, limits: str) -> str:
    blast = action.blast
    touched = blast.summary, blast.gpus, blast.interrupted_jobs, blast.exposed_jobs
    deed = digest(action.key, action.summary, action.commands, *touched)
    return f"{'dry' if dry else 'real'}-{deed}-{digest(limits)}"


def check_form(terms: str | None) -> None:
    if terms is not None and not _FORM.fullmatch(terms):
        raise InputError(f"{terms[:40]!r} are not an action's terms; copy them from the action")


def changed(shown: str, action: Action, dry: bool, overridden: str) -> str:
    """How the action differs from the terms that were approved, or ""."""
    mode, deed, limits = shown.split("-")
    mode_now, deed_now, limits_now = terms_of(action, dry, overridden).split("-")
    if mode != mode_now:
        how = "this is only a dry run" if dry else "it was shown as a dry run, and would be real"
    elif deed != deed_now:
        how = "its commands or its blast radius are not those that were shown"
    elif overridden and limits != limits_now:
        how = "it would override other limits than those that were shown"
    else:
        return ""
    return f"what was approved has changed: {how}{LOOK_AGAIN}"


def grown(stored: Blast, now: Blast) -> str:
    """The least that is asked of an approval that comes without terms."""
    more = sorted(set(now.interrupted_jobs) - set(stored.interrupted_jobs))
    return f"the blast radius has grown by job {listed(more)}{LOOK_AGAIN}" if more else ""
