"""A short CSV table just as a program writes it, with no blank number, quote or space.

Thousands of jobs each push one in every interval, and Arrow's cost for a call would be most of it.
"""

from collections.abc import Container
from string import ascii_letters, digits
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphsvc.ingest.source import Document
from graphsvc.ingest.tables import Header, body_of

_MOST_BYTES = 1 << 16
_PLAIN = f"{ascii_letters}{digits}.,_-\n".encode()


def plain_rows(document: Document, header: Header, numbers: Container[str]) -> NDArray[Any] | None:
    """A record for each line, with a field for each column. None if the table is not so plain."""
    body, columns = body_of(document, header), header.columns
    if not 0 < len(body) <= _MOST_BYTES or bytes(body).translate(None, _PLAIN):
        return None
    lines = str(body, "ascii").splitlines()
    # A row that begins with a number is no second header and no total.
    if not (header.delimiter == "," and columns[0] in numbers and all(columns) and all(lines)):
        return None
    kinds = [(name, np.float64 if name in numbers else object) for name in columns]
    try:
        rows = np.loadtxt(lines, kinds, comments=None, delimiter=",", ndmin=1)
    except ValueError:
        return None
    is_finite = all(np.isfinite(rows[name]).all() for name in columns if name in numbers)
    return rows if is_finite else None


def categories(cells: NDArray[np.object_]) -> tuple[NDArray[np.int32], list[str]]:
    """Each cell's index into the distinct texts, and those."""
    texts = cells.tolist()
    code_of = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts)), list(code_of)
