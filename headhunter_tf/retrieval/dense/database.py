"""Key-value tables in the SQLite files of the cache directory."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

_LOCK_TIMEOUT_SECONDS = 60
_MAX_PARAMETERS = 999  # The limit of SQLite before 3.32.


@contextlib.contextmanager
def open_database(file: str, schema: str) -> Iterator[sqlite3.Connection]:
    """Yields a connection for the calling thread, after executing the idempotent statement `schema`."""
    if not paths.is_local(file):
        raise HeadhunterError("embeddings must be on local disk", file=file, hint="Pass a local --cache_dir.")
    file = paths.resolve_filesystem(file)[1]
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with contextlib.closing(sqlite3.connect(file, _LOCK_TIMEOUT_SECONDS)) as connection:
            connection.execute(schema)
            yield connection
    except sqlite3.Error as error:
        hint = "Check the free disk space and the permissions, or delete the file."
        raise HeadhunterError(f"the cache cannot be used: {error}", file=file, hint=hint) from error


def select_values(
    connection: sqlite3.Connection, table: str, keys: Sequence[Any], column: str = "value"
) -> dict[Any, Any]:
    """Returns `column` by key, for those of `keys` that are in `table`."""
    values: dict[Any, Any] = {}
    for start in range(0, len(keys), _MAX_PARAMETERS):
        batch = keys[start : start + _MAX_PARAMETERS]
        placeholders = ", ".join("?" * len(batch))
        values.update(connection.execute(f"SELECT key, {column} FROM {table} WHERE key IN ({placeholders})", batch))
    return values
