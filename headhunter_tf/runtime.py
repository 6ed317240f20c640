"""Process-wide configuration of TensorFlow and the allocator, and the choice of precision."""

import contextlib
import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from pathlib import Path

LEGACY_KERAS_ENVIRONMENT = {"TF_USE_LEGACY_KERAS": "1"}
"""Keeps TensorFlow from importing Keras 3, which is unused and imports SciPy, scikit-learn and Matplotlib."""

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_GC_THRESHOLD = 50_000


def configure_tensorflow() -> None:
    """Sets the environment variables that TensorFlow reads when it is first imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if platform.machine() == "x86_64":
        # TensorFlow enables oneDNN only for recent Intel processors, but it is faster on AMD's too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


@contextlib.contextmanager
def tune_process() -> Iterator[None]:
    """Applies global speed-ups that suit the command line, and that a library must not impose on its caller."""
    os.environ.update(LEGACY_KERAS_ENVIRONMENT)
    gc.set_threshold(_GC_THRESHOLD)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc maps new pages for each large tensor, and each page then takes a page fault.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(_M_TOP_PAD, 64 << 20)
    yield
    gc.freeze()  # Otherwise the interpreter searches all of TensorFlow's objects for cycles at exit.


def resolve_precision(precision: str) -> str:
    """Resolves `auto` to `bfloat16` if the GPUs, or else the CPU, are faster in it, and otherwise to `float32`."""
    import tensorflow as tf

    if precision != "auto":
        return precision
    if gpus := tf.config.get_visible_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        has_bfloat16 = all(detail.get("compute_capability", (0, 0)) >= (8, 0) for detail in details)
    else:
        cpuinfo = Path("/proc/cpuinfo")
        has_bfloat16 = cpuinfo.exists() and has_fast_bfloat16(cpuinfo.read_text())
    return "bfloat16" if has_bfloat16 else "float32"


def has_fast_bfloat16(cpuinfo: str) -> bool:
    """On Intel's processors without AMX, the AVX-512 bfloat16 instructions are slower than float32."""
    words = set(cpuinfo.split())
    return "amx_bf16" in words or {"avx512_bf16", "AuthenticAMD"} <= words
