"""Tunes glibc's allocator and the garbage collector for a low resident set size."""

import ctypes
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h. Per-thread arenas would each retain their peak size, and the dynamic mmap
# threshold would rise until decoded frames came from the heap. Input blocks stay below 1.3 MB.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
MALLOC_OPTIONS = {M_ARENA_MAX: 1, M_MMAP_THRESHOLD: 1_300_000, M_TRIM_THRESHOLD: 6_000_000}
# From numpy's alloc.c: it keeps 7 freed buffers of each size below 1,024 bytes.
NUMPY_CACHED_SIZES, NUMPY_CACHE_DEPTH = 1024, 7
# From glibc's malloc.c: each thread keeps 7 freed chunks of each of these sizes.
THREAD_CACHED_SIZES, THREAD_CACHE_DEPTH = range(8, 1033, 16), 7
_LIBC = ctypes.CDLL(None)


@contextmanager
def optimize_imports() -> Iterator[None]:
    """Apply `MALLOC_OPTIONS`, and exclude the block's imports from garbage collection."""
    if mallopt := getattr(_LIBC, "mallopt", None):  # musl neither has nor needs it
        for option, value in MALLOC_OPTIONS.items():
            mallopt(option, value)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # modules are never freed, so no collection needs to traverse them
        gc.enable()


def clear_numpy_cache() -> None:
    """Free numpy's cached buffers, which arrays of varying length grow to 3.7 MB over hours.

    numpy has no function for this, so each buffer is taken and enlarged beyond the cached sizes.
    """
    import numpy as np

    for size in range(1, NUMPY_CACHED_SIZES):
        for _ in range(NUMPY_CACHE_DEPTH):
            np.empty(size, np.uint8).resize(NUMPY_CACHED_SIZES, refcheck=False)


def clear_thread_cache() -> None:
    """Free the calling thread's cached chunks, which keep the heap's free areas from merging.

    glibc does so only when a thread exits, so the chunks are taken and freed by a new thread.
    """
    libc = ctypes.PyDLL(None)  # keeps the GIL, which each call would otherwise wait for
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    chunks = [libc.malloc(size) for size in THREAD_CACHED_SIZES for _ in range(THREAD_CACHE_DEPTH)]
    thread = threading.Thread(target=lambda: [libc.free(chunk) for chunk in chunks])
    thread.start()
    thread.join()


def release_free_memory() -> None:
    """Return free heap pages to the kernel. By default glibc trims only the top of the heap."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)
