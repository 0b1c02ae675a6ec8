"""Reads a pickle of plain data, and nothing else.

Even with every global refused, `pickle.Unpickler` lets a few bytes ask for gigabytes of memo,
or for the hash of an endless tuple. Here time and memory grow only with the file's size.
"""

import pickle
import struct
from collections.abc import Callable
from typing import Any

from graphsvc.model.errors import InputError


def _codes(table: dict[bytes, Any]) -> dict[int, Any]:
    return {code[0]: value for code, value in table.items()}


_GET = _codes({pickle.BINGET: 1, pickle.LONG_BINGET: 4})
_PUT = _codes({pickle.BINPUT: 1, pickle.LONG_BINPUT: 4})
_INTEGERS = _codes({pickle.BININT1: 1, pickle.BININT2: 2, pickle.BININT: 4})
_SIZED = _codes({pickle.SHORT_BINUNICODE: 1, pickle.BINUNICODE: 4, pickle.LONG1: 1})
_SKIPPED = _codes({pickle.PROTO: 1, pickle.FRAME: 8})
_TUPLES = _codes({pickle.TUPLE1: 1, pickle.TUPLE2: 2, pickle.TUPLE3: 3})
_NEW: dict[int, Callable[[], object]] = _codes(
    {
        pickle.EMPTY_DICT: dict,
        pickle.EMPTY_LIST: list,
        pickle.EMPTY_TUPLE: tuple,
        pickle.NONE: lambda: None,
        pickle.NEWTRUE: lambda: True,
        pickle.NEWFALSE: bool,
    }
)
_MARK, _STOP, _LONG, _FLOAT = pickle.MARK + pickle.STOP + pickle.LONG1 + pickle.BINFLOAT
_MEMOIZE = pickle.MEMOIZE[0]


def load_plain(data: bytes, file: str) -> object:
    try:
        return _load(data)
    except InputError as error:
        raise InputError(error.cause, file) from None
    except (LookupError, AttributeError, TypeError, ValueError, struct.error):
        raise InputError("the pickle is cut short or damaged", file) from None


def _load(data: bytes) -> object:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, object] = {}
    at = 0
    while (code := data[at]) != _STOP:
        at += 1
        if size := _GET.get(code):
            stack.append(memo[int.from_bytes(data[at : at + size], "little")])
        elif size := _PUT.get(code):
            memo[int.from_bytes(data[at : at + size], "little")] = stack[-1]
        elif size := _INTEGERS.get(code):
            stack.append(int.from_bytes(data[at : at + size], "little", signed=size == 4))
        elif size := _SIZED.get(code):
            length = int.from_bytes(data[at : at + size], "little")
            body = data[at + size : at + size + length]
            stack.append(
                int.from_bytes(body, "little", signed=True) if code == _LONG else body.decode()
            )
            size += length
        elif code == _FLOAT:
            stack += struct.unpack_from(">d", data, at)
            size = 8
        elif code == _MARK:
            marks.append(len(stack))
        elif code in _NEW:
            stack.append(_NEW[code]())
        elif code == _MEMOIZE:
            memo[len(memo)] = stack[-1]
        elif not (size := _SKIPPED.get(code)):
            _build(bytes([code]), stack, marks)
        at += size or 0
    return stack.pop()


def _build(code: bytes, stack: list[Any], marks: list[int]) -> None:
    if code in (pickle.APPENDS, pickle.SETITEMS, pickle.TUPLE):
        start = marks.pop()
    elif count := _TUPLES.get(code[0]) or {pickle.APPEND: 1, pickle.SETITEM: 2}.get(code):
        start = len(stack) - count
    else:
        raise InputError("the pickle holds more than plain data, so it was not loaded")
    items = stack[start:]
    del stack[start:]
    if code in (pickle.APPEND, pickle.APPENDS):
        stack[-1].extend(items)
    elif code not in (pickle.SETITEM, pickle.SETITEMS):
        stack.append(tuple(items))
    elif all(type(key) is str or (type(key) is int and abs(key) < 1 << 60) for key in items[::2]):
        stack[-1].update(zip(items[::2], items[1::2], strict=True))
    else:
        raise InputError("the pickle has a key that is neither text nor a small number")
