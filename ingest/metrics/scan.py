"""Finds and cuts pieces of a large buffer without a Python object for each."""

from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

Number = TypeVar("Number", bound=np.generic)
Offsets: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))"
# Work on so much at a time stays in the processor's cache.
_CHUNK_BYTES = 1 << 18
_CHUNK_PIECES = 4096


def find(data: bytes | pa.Buffer, *literals: bytes) -> list[Offsets]:
    """For each literal, every offset at which it begins."""
    everything = np.frombuffer(data, np.uint8)
    found: list[list[Offsets]] = [[np.empty(0, np.int64)] for _ in literals]
    for start in range(0, len(everything), _CHUNK_BYTES):
        chunk = everything[start : start + _CHUNK_BYTES]
        for all_offsets, literal in zip(found, literals, strict=True):
            offsets = (chunk == literal[0]).nonzero()[0] + start
            all_offsets.append(followed_by(data, offsets, literal) if literal[1:] else offsets)
    return [np.concatenate(offsets) for offsets in found]


def followed_by(data: bytes | pa.Buffer, offsets: Offsets, literal: bytes) -> Offsets:
    """Those of the offsets at which the literal begins."""
    places = max(0, len(data) - len(literal) + 1)
    offsets = offsets[(offsets >= 0) & (offsets < places)]
    windows = np.ndarray((places,), f"S{len(literal)}", data, strides=(1,))
    chosen: Offsets = offsets[windows[offsets] == literal]
    return chosen


def all_begin_with(data: bytes, offsets: Offsets, literal: bytes) -> bool:
    """The offsets must leave room for it."""
    windows = np.ndarray((len(data) - len(literal) + 1,), f"V{len(literal)}", data, strides=(1,))
    return windows[offsets].tobytes() == literal * len(offsets)


# These two do without Arrow's own conversions, which import pandas and so take most of a second.
def to_arrow(numbers: NDArray[np.integer]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, buffer])


def to_numpy(numbers: pa.Array, dtype: type[Number]) -> NDArray[Number]:
    if not len(numbers):
        return np.empty(0, dtype)
    return np.frombuffer(numbers.buffers()[1], dtype, numbers.offset + len(numbers))[
        numbers.offset :
    ]


def take(pieces: pa.Array, places: NDArray[np.integer]) -> pa.Array:
    return pc.take(pieces, to_arrow(places), boundscheck=False)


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
    return take(between(data, offsets), np.arange(1, len(offsets), 2))


def packed(pieces: pa.Array) -> tuple[pa.Buffer, Offsets]:
    """The bytes of an array that `cut` made, and where each piece begins."""
    _, offsets, data = pieces.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(pieces) + 1)
    return data.slice(0, int(bounds[-1])), bounds


def digest(data: bytes, starts: Offsets, ends: Offsets) -> int:
    """A 64-bit hash of the pieces."""
    hashed = xxhash.xxh3_64((ends - starts).tobytes())
    for at in range(0, len(starts), _CHUNK_PIECES):
        some = slice(at, at + _CHUNK_PIECES)
        hashed.update(packed(cut(data, starts[some], ends[some]))[0])
    return hashed.intdigest()


def floats(pieces: pa.Array) -> Floats | None:
    """The pieces as numbers; None if any is no number."""
    try:
        return to_numpy(pc.cast(pieces, pa.float64()), np.float64)
    except pa.ArrowInvalid:
        return None


def flags(booleans: pa.Array) -> NDArray[np.bool_]:
    return to_numpy(pc.cast(booleans, pa.uint8()), np.uint8).astype(np.bool_)


def matches(pieces: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return flags(pc.match_substring_regex(pieces, f"^(?:{pattern})$"))


def place_of(pieces: pa.Array, text: str) -> Offsets:
    """Where the text first stands in each piece, or -1."""
    return to_numpy(pc.find_substring(pieces, text), np.int64)


def distinct(pieces: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The different pieces in order of appearance, and the place of each piece among them."""
    encoded = pc.dictionary_encode(pieces)
    return encoded.dictionary, to_numpy(encoded.indices, np.int32)
