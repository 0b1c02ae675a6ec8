"""Stands for an array that another process holds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray


class RemoteRows(NDArrayOperatorsMixin):
    """Indexing it fetches only those cells, `most` times. Any other use fetches all of it, once.

    `fetch` gives None if the process is lost, and the cells are then unknown.
    """

    def __init__(self, shape: tuple[int, ...], fetch: Callable[[Any], Any], most: float) -> None:
        self.shape, self._fetch, self._fetches_left = shape, fetch, most
        self._whole: NDArray[Any] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        self._fetches_left -= 1
        if self._whole is not None or self._fetches_left < 0:
            return np.asarray(self)[index]
        return self._cells(index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._whole is None:
            self._whole = self._cells(...)
        return np.array(self._whole, dtype) if copy else np.asarray(self._whole, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (np.asarray(each) if isinstance(each, RemoteRows) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def _cells(self, index: Any) -> Any:
        cells = self._fetch(index)
        unknown = np.broadcast_to(np.float32("nan"), self.shape)
        return copy_of(unknown, index) if cells is None else cells


def copy_of(values: NDArray[Any], index: Any) -> Any:
    """Laid out as the original is, so that sums are taken in the same order and round alike."""
    return np.array(values[index], order="K")[()]
