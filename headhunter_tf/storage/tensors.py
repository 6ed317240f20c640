"""Reads safetensors files one tensor at a time, so that a model is never in memory twice."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import ml_dtypes  # noqa: F401  Registers bfloat16 with NumPy.
import numpy as np
import safetensors.numpy

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths


@dataclass(frozen=True)
class LazyTensors(Mapping[str, np.ndarray]):
    readers: Mapping[str, Callable[[], np.ndarray]]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.readers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self.readers)

    def __len__(self) -> int:
        return len(self.readers)


@contextlib.contextmanager
def open_safetensors(files: Iterable[str]) -> Iterator[LazyTensors]:
    """Yields the tensors of all `files` by name. A remote file is downloaded whole."""
    readers: dict[str, Callable[[], np.ndarray]] = {}
    try:
        with contextlib.ExitStack() as stack:
            for file in files:
                if paths.is_local(file):
                    handle = stack.enter_context(safetensors.safe_open(file, "numpy", backend="pread"))
                    names, read_tensor = handle.keys(), handle.get_tensor
                else:
                    tensors = safetensors.numpy.load(paths.read_bytes(file))
                    names, read_tensor = list(tensors), tensors.__getitem__
                readers |= {name: functools.partial(read_tensor, name) for name in names}
            yield LazyTensors(readers)
    except safetensors.SafetensorError as error:
        raise HeadhunterError(f"the weights cannot be read: {error}", file=file) from error
