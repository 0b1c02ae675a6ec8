"""One spelling for the collectives that PyTorch and NCCL each name in their own way."""

import re

_NAMES = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all")


def operation_name(text: str) -> str:
    """`nccl:_all_gather_base`, `_ALLGATHER_BASE` and `AllGather` are all `all_gather`."""
    word = text.rpartition(":")[2].partition(" ")[0].lower().strip("_")
    letters = word.replace("_", "")
    known = (name for name in _NAMES if letters.startswith(name.replace("_", "")))
    return next(known, re.sub(r"_(base|oop)$", "", word))
