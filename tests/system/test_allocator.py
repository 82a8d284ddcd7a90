import platform
import subprocess
import sys

import numpy as np
import pytest

from tests.support.daemon import Daemon

SCRIPT = """
import gc, sys
from edgehl.system.allocator import optimize_imports
with optimize_imports():
    import edgehl.daemon.service, numpy
assert gc.isenabled() and gc.get_freeze_count()
print(*sys.modules)
"""

CACHE_SCRIPT = """
import numpy as np
from edgehl.system.allocator import clear_numpy_cache, release_free_memory
def read_private_kb():
    release_free_memory()
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "RssAnon" in line)
initial_kb = read_private_kb()
for size in range(1024):
    [np.ones(size, bool) for _ in range(7)]
clear_numpy_cache()
print(read_private_kb() - initial_kb)
"""

THREAD_CACHE_SCRIPT = """
import ctypes
from edgehl.system.allocator import clear_thread_cache
class Info(ctypes.Structure):
    _fields_ = [("head", ctypes.c_int * 7), ("used_bytes", ctypes.c_int), ("end", ctypes.c_int * 2)]
libc = ctypes.CDLL(None)
libc.mallinfo.restype = Info
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
for chunk in [libc.malloc(size) for size in range(8, 1033, 16) for _ in range(7)]:
    libc.free(chunk)
used_bytes = libc.mallinfo().used_bytes
clear_thread_cache()
print(used_bytes - libc.mallinfo().used_bytes)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the thread cache is glibc's")
def test_clearing_the_thread_cache_returns_its_chunks_to_the_heap():
    command = [sys.executable, "-c", THREAD_CACHE_SCRIPT]
    assert int(subprocess.check_output(command)) > 150_000  # of 240,000 bytes


def test_small_arrays_of_many_sizes_leave_no_memory_behind():
    result = subprocess.run([sys.executable, "-c", CACHE_SCRIPT], capture_output=True, text=True)
    assert int(result.stdout) < 1500  # of 3,700 kB in numpy's cache


def test_importing_the_daemon_loads_no_optional_library():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    lazy_modules = {"ssl", "asyncio", "cv2", "scipy", "aiohttp"}
    if not np.__version__.startswith("1."):  # numpy 1 imports these eagerly
        lazy_modules |= {"numpy.random", "hashlib"}
    assert not lazy_modules & set(result.stdout.split())


def test_a_running_daemon_loads_no_http_library(tmp_path, stream):
    command = [sys.executable, "-X", "importtime", "-m", "edgehl"]
    with Daemon(tmp_path, "--input", stream("multi"), "--video", "off", command=command) as daemon:
        daemon.wait_for_state("ended")
    modules = {line.rpartition("|")[2].strip() for line in daemon.log.splitlines()}
    assert modules & {"sqlite3", "ssl", "urllib.request", "m3u8", "cv2"} == {"sqlite3"}
