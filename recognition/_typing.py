"""Array type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]
FloatArray = NDArray[np.floating[Any]]
Float32Array = NDArray[np.float32]
StrArray = NDArray[np.str_]
Pixels = NDArray[np.uint8]
