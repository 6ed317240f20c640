"""Mutual exclusion between the processes and threads that write a directory."""

import contextlib
import uuid
from collections.abc import Callable, Iterator

import filelock

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths


@contextlib.contextmanager
def hold_lock(lock_file: str, *, blocking: bool) -> Iterator[Callable[[], None]]:
    """Holds `lock_file`, and yields a function to call before each write, which raises if the lock was lost.

    An object store cannot tell a live holder from a pre-empted one, so there the newest process takes the lock.
    """
    if not paths.is_local(lock_file):
        token = uuid.uuid4().bytes
        paths.write_bytes(lock_file, token)

        def check_token() -> None:
            if paths.read_bytes(lock_file) != token:
                raise HeadhunterError("another process has taken this lock over", file=lock_file)

        yield check_token
        return
    try:
        lock = filelock.FileLock(lock_file).acquire(blocking=blocking)
    except filelock.Timeout as error:
        raise HeadhunterError("another process is writing to this directory", file=lock_file) from error
    except OSError as error:
        raise HeadhunterError(f"cannot be written: {error.strerror or error}", file=lock_file) from error
    with lock:
        yield lambda: None
