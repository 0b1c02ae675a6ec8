"""What could not be joined, kept so that ten thousand failures of one kind make one line."""

from collections import defaultdict

_EXAMPLES = 3


class Unjoined:
    def __init__(self) -> None:
        self._examples: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, what: str, example: str) -> None:
        self._examples[what].add(example)

    def extend(self, other: "Unjoined") -> None:
        for what, examples in other._examples.items():
            self._examples[what] |= examples

    def lines(self) -> list[str]:
        return [
            f"{what}: {summarise(sorted(examples))}"
            for what, examples in sorted(self._examples.items())
        ]


def summarise(examples: list[str]) -> str:
    rest = len(examples) - _EXAMPLES
    return ", ".join(examples[:_EXAMPLES]) + (f" and {rest:,} more" if rest > 0 else "")
