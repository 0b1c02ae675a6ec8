"""The lines before a failure that may say what the failure itself does not. Last line first."""

import re
from itertools import islice, takewhile

from graphsvc.ingest.jobs.output.progress import PROGRESS
from graphsvc.ingest.jobs.output.writers import Writer, split_line

LONGEST_QUOTE = 400
_LAST_LINES, _LEADS_UP_WITHIN = 4, 80
_NOISE = re.compile(
    r'elastic|closing signal|Killing subprocess|^\s*(?:File "|frame #|[-=]{9}|$)|NCCL INFO|^srun: '
)
_SUMMARY_START = re.compile(r"closing signal|failed \(exitcode")
_COMPLAINT = re.compile(r"^E\d{4} |: E \w|\b(?:ERROR|FATAL)\b|\b(?:[Ee]rror|fatal)[: ]|NCCL WARN")
# XLA prints the first of these at every start, and the rest are parts of tracebacks.
_NO_LEAD = re.compile(r"Unable to register cu|^\s|^[\w.]+(?:Error|Exception)\b|Traceback")


def lead_up(earlier: list[str], writer: Writer) -> str:
    """What a library complained of since the last step. Its exception often says only "failed"."""
    recent = takewhile(lambda line: not PROGRESS.search(line), earlier[:_LEADS_UP_WITHIN])
    for who, text in (split_line(line[:LONGEST_QUOTE]) for line in recent):
        is_its = all(own in (None, "", its) for own, its in zip(who[:4], writer, strict=False))
        if (
            is_its
            and _COMPLAINT.search(text)
            and not (_NO_LEAD.search(text) or _NOISE.search(text))
        ):
            return text
    return ""


def last_lines(earlier: list[str], ended: Writer) -> list[str]:
    """What the process wrote last, or else what nobody signed before its launcher spoke."""
    read = [split_line(line[:LONGEST_QUOTE]) for line in earlier]
    unsigned = Writer(label=ended.label)
    own = [
        text
        for who, text in read
        if not _NOISE.search(text)
        and any(who[at] is not None and who[at] == ended[at] for at in (0, 4))
    ]
    starts = (at for at, (_, text) in enumerate(read[:60]) if _SUMMARY_START.search(text))
    rest = (
        text
        for who, text in read[max(starts, default=0) :]
        if who.rank is None
        and who.label == unsigned.label
        and who.local in (None, ended.local)
        and not _NOISE.search(text)
    )
    return list(islice(own or rest, _LAST_LINES))[::-1]
