"""Process-wide tuning, for the entry points to call before NumPy is imported."""

import ctypes
import os
import platform

from seafind_ros.core.limits import MAX_PIXELS

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def tune_process() -> None:
    # The matrices are small. More BLAS threads only spin, on cores that inference needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # OpenCV remarks on every unusual TIFF tag; real faults are ours to word.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
    # By default each 10 MB frame is mapped afresh, and its page faults cost more than decoding it.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
