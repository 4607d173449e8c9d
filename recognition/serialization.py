"""Models as plain arrays in NumPy's .npz format, under keys that do not depend on Python names."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

type Arrays = dict[str, NDArray[Any]]


class ArrayRecord:
    """Mixin for a dataclass whose fields are all arrays or numbers."""

    STORED_KEYS: ClassVar[Mapping[str, str]]  # field name -> key in stored files; a key must never change

    def to_arrays(self, prefix: str = "") -> Arrays:
        return {prefix + key: np.asarray(getattr(self, field)) for field, key in self.STORED_KEYS.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str = "") -> Self:
        return cls(**{field: arrays[prefix + key][()] for field, key in cls.STORED_KEYS.items()})


def encode_npz(arrays: Arrays, *, compress: bool = True) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def decode_npz(data: bytes) -> Arrays:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
