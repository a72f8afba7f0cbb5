"""Pickle objects so that processes can share their arrays, as `joblib.load(path, mmap_mode="r")` lets them."""

import pickle
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Pickled(NamedTuple):
    """An object's arrays apart from the rest of it. joblib would write an array again for each reference to it."""

    structure: bytes
    arrays: list[NDArray[np.uint8]]

    @classmethod
    def of(cls, value: object) -> Self:
        buffers: list[pickle.PickleBuffer] = []
        structure = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return cls(structure, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])

    def opened(self) -> Any:
        return pickle.loads(self.structure, buffers=map(for_kernels, self.arrays))


def for_kernels(array: NDArray[Any]) -> NDArray[Any]:
    """The same memory, marked as writable even if it is not. Nothing may write to it.

    Numba would compile every kernel a second time for a read-only array, and a copy would not be shared.
    """
    if array.flags.writeable:
        return np.asarray(array)
    address, _ = array.__array_interface__["data"]
    interface = array.__array_interface__ | {"data": (address, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
