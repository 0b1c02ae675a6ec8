"""Samples, and their Prometheus text form."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Sample(NamedTuple):
    name: str
    labels: Mapping[str, str]
    value: float
    counter: bool = False


def render(samples: Iterable[Sample], host: str) -> str:
    families: defaultdict[tuple[str, bool], dict[str, float]] = defaultdict(dict)
    for sample in samples:
        pairs = {**sample.labels, "Hostname": host}.items()
        labels = ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in pairs)
        families[sample.name, sample.counter][labels] = sample.value
    lines = []
    for (name, counter), series in families.items():
        lines.append(f"# TYPE {name} {'counter' if counter else 'gauge'}\n")
        lines += [f"{name}{{{labels}}} {value}\n" for labels, value in series.items()]
    return "".join(lines)
