"""Marks a local file or directory as in use, with a shared `flock` that ends with its process, even on SIGKILL."""

import contextlib
import errno
import fcntl
import os
import weakref
from collections.abc import Callable, Iterator, Sequence

from headhunter_tf.errors import HeadhunterError


class Lease:
    """Prevents the pruning of `path` until this object is garbage-collected."""

    def __init__(self, path: str, descriptor: int) -> None:
        self.path = path
        weakref.finalize(self, os.close, descriptor)


def acquire_lease(path: str, create: Callable[[], None]) -> Lease:
    """Leases `path`, after calling `create` if it does not exist."""
    while (lease := acquire_existing_lease(path)) is None:
        try:
            create()
        except OSError as error:
            raise HeadhunterError(f"cannot be written: {error.strerror or error}", file=path) from error
    return lease


def acquire_directory_lease(directory: str) -> Lease:
    return acquire_lease(directory, lambda: os.makedirs(directory, exist_ok=True))


def acquire_existing_lease(path: str) -> Lease | None:
    """Returns None if `path` does not exist. Its modification time becomes the time of its last use."""
    if (descriptor := _open_locked(path, fcntl.LOCK_SH)) is None:
        return None
    with contextlib.suppress(OSError):  # The cache can be read-only.
        os.utime(descriptor)
    return Lease(path, descriptor)


@contextlib.contextmanager
def lock_if_unused(locked_paths: Sequence[str]) -> Iterator[bool]:
    """Yields whether `locked_paths` have no lease and no `filelock` holder. If so, none is granted within the block."""
    with contextlib.ExitStack() as stack:
        try:
            for path in locked_paths:
                if (descriptor := _open_locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                    stack.callback(os.close, descriptor)
            is_unused = True
        except BlockingIOError:
            is_unused = False
        yield is_unused


def _open_locked(path: str, operation: int) -> int | None:
    """Returns a locked descriptor of `path`, or None if it does not exist."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        while True:
            with contextlib.ExitStack() as stack:
                descriptor = os.open(path, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                try:
                    fcntl.flock(descriptor, operation)
                except OSError as error:
                    # A file system without locks can be used, but not pruned.
                    if operation != fcntl.LOCK_SH or error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):
                        raise
                if os.path.samestat(os.fstat(descriptor), os.stat(path)):  # Otherwise it was replaced meanwhile.
                    stack.pop_all()
                    return descriptor
    return None
