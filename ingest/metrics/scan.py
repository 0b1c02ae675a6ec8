"""Finds and cuts pieces of a large buffer without a Python object for each."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Offsets: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))"
# Work on so much at a time stays in the processor's cache.
_CHUNK_BYTES = 1 << 18
_CHUNK_PIECES = 2048


def find(data: bytes | pa.Buffer, *characters: bytes) -> list[Offsets]:
    """For each character, every offset at which it stands."""
    everything = np.frombuffer(data, np.uint8)
    found: list[list[Offsets]] = [[np.empty(0, np.int64)] for _ in characters]
    for start in range(0, len(everything), _CHUNK_BYTES):
        chunk = everything[start : start + _CHUNK_BYTES]
        for offsets, character in zip(found, characters, strict=True):
            offsets.append((chunk == character[0]).nonzero()[0] + start)
    return [np.concatenate(offsets) for offsets in found]


def followed_by(data: bytes, offsets: Offsets, literal: bytes) -> Offsets:
    """Those of the ascending offsets at which the literal, of eight bytes or more, begins."""
    offsets = offsets[: np.searchsorted(offsets, len(data) - len(literal), "right")]
    words = np.ndarray((len(data) - 7,), np.uint64, data, strides=(1,))
    for at in (*range(0, len(literal) - 8, 8), len(literal) - 8):
        offsets = offsets[words[offsets + at] == np.frombuffer(literal, np.uint64, 1, at)[0]]
    return offsets


def between(data: bytes | pa.Buffer, offsets: Offsets) -> pa.Array:
    """The pieces from each offset to the next, without a copy."""
    buffer = data if isinstance(data, pa.Buffer) else pa.py_buffer(data)
    return pa.Array.from_buffers(
        pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), buffer]
    )


def cut(data: bytes | pa.Buffer, starts: Offsets, ends: Offsets) -> pa.Array:
    """A packed copy of pieces that ascend and do not overlap."""
    offsets = np.zeros(2 * len(starts) + 1, np.int64)
    offsets[1::2], offsets[2::2] = starts, ends
    return pc.take(between(data, offsets), np.arange(1, len(offsets), 2), boundscheck=False)


def packed(pieces: pa.Array) -> tuple[pa.Buffer, Offsets]:
    """The bytes of an array that `cut` made, and where each piece begins."""
    _, offsets, data = pieces.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(pieces) + 1)
    return data.slice(0, int(bounds[-1])), bounds


def digest(data: bytes, starts: Offsets, ends: Offsets) -> int:
    """A 64-bit hash of the pieces, which is good only within this process."""
    hashes = [hash((ends - starts).tobytes())]
    for at in range(0, len(starts), _CHUNK_PIECES):
        some = slice(at, at + _CHUNK_PIECES)
        hashes.append(hash(packed(cut(data, starts[some], ends[some]))[0].to_pybytes()))
    return hash(tuple(hashes))


def floats(pieces: pa.Array) -> Floats | None:
    """The pieces as numbers, with NaN for a null; None if any is no number."""
    try:
        numbers: Floats = pc.cast(pieces, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers


def matches(pieces: pa.Array, pattern: str) -> NDArray[np.bool_]:
    found = pc.match_substring_regex(pieces, f"^(?:{pattern})$")
    return np.asarray(found.to_numpy(zero_copy_only=False), dtype=bool)


def distinct(pieces: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The different pieces in order of appearance, and the place of each piece among them."""
    encoded = pc.dictionary_encode(pieces)
    return encoded.dictionary, encoded.indices.to_numpy()
