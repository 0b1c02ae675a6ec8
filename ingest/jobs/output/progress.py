"""Lines that show a job at work, whatever its framework. Errors that they follow did no harm."""

import re

# Arrow reads this too, so it keeps to what RE2 knows.
PROGRESS = re.compile(
    r"consumed samples: *\d+|'loss': '?[\d.]+|\| *[1-9]\d*/\d+ \[[\d:]+<"
    r"|(?:[Ss]tep|[Ii]ter|[Ii]teration|[Ee]poch|[Bb]atch|[Uu]pdate)s?[\"':= \[(]+\d+"
    r".*(?:[Ll]oss|[Tt]okens|TFLOP|tflop|s/step|s/it|it/s|[Rr]eward|[Tt]hroughput)"
    r"|Avg generation throughput: [1-9][\d.]*"
)
_NOT_TRAINING = re.compile(
    r"(?i)load|fetch|generating|resolving|tokeniz|captur|map|filter|shard|extract|\.(?:bin|safet)"
)
_NUMBER = re.compile(r"\d[\d.]*")


def step_shown(line: str) -> str:
    """What tells this step from the one before; "" if the line shows none."""
    found = PROGRESS.search(line, 0, 2000)
    if not found or (found[0].startswith("|") and _NOT_TRAINING.search(line, 0, found.start())):
        return ""
    # A line that counts epochs repeats its first number.
    numbers = _NUMBER.findall(found[0])
    return " ".join(numbers[: 2 if found[0][1:5] == "poch" else 1])
