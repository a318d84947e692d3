"""Has the C library keep freed memory for the next image, where it would hand it back to the system."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # as in glibc's malloc.h
_MEBIBYTE = 2**20


def keep_freed_memory() -> None:
    """Each image and tensor otherwise starts on fresh pages, and their faults take a sixth of the judge's time."""
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 32 * _MEBIBYTE)  # the most that it accepts
    mallopt(_TRIM_THRESHOLD, 256 * _MEBIBYTE)
    mallopt(_TOP_PAD, 64 * _MEBIBYTE)  # a thread's whole heap
