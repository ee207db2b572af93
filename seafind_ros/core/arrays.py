"""The array type of every signature."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's and NumPy's stubs disagree on dtypes from one release to the next, so none is named.
Array = NDArray[Any]
