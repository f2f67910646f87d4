"""It imports nothing of lacli, so that it also serves the timer of an earlier version."""

import ctypes


def keep_heap() -> None:
    """Tells glibc to keep the pages of freed outputs, which spares later calls their faults."""
    trim_threshold, mmap_threshold = -1, -3
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
