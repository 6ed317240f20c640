"""Reads an uploaded file of questions."""

import gzip
import itertools
import os
import re
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headhunter_tf.api import Headhunter
from headhunter_tf.data.binary_tables import wrap_parser_errors
from headhunter_tf.data.text import get_extension
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.logs import suppress_api_logs

MAX_QUIZ_QUESTIONS = 2000
MAX_UNCOMPRESSED_BYTES = 64 << 20

_FORMAT = re.compile(r"[a-z0-9]{1,10}(\.gz)?")


def read_quiz(model: Headhunter, content: bytes, file_format: str, columns: Sequence[str]) -> list[Any]:
    """Returns the validated questions in `content`. `file_format` is the file's extension, without the first dot."""
    if not _FORMAT.fullmatch(file_format := file_format.lower()):
        raise RequestError(422, "the parameter `format` must be a file extension, such as csv, xlsx or jsonl.gz")
    with tempfile.TemporaryDirectory() as directory, suppress_api_logs():
        path = os.path.join(directory, f"quiz.{file_format}")
        Path(path).write_bytes(content)
        try:
            with wrap_parser_errors(path, file_format):
                is_too_large = _measure_uncompressed_size(path) > MAX_UNCOMPRESSED_BYTES
            if is_too_large:
                raise RequestError(413, f"the uncompressed file exceeds {MAX_UNCOMPRESSED_BYTES >> 20} MiB")
            questions = list(itertools.islice(model.read_questions(path, columns), MAX_QUIZ_QUESTIONS + 1))
        except HeadhunterError as error:
            error.file, error.line = f"line {error.line}" if error.line else None, None
            raise RequestError(422, str(error).replace(directory + os.sep, "")) from None
    if len(questions) > MAX_QUIZ_QUESTIONS:
        raise RequestError(413, f"the file has more than {MAX_QUIZ_QUESTIONS:,} questions; use `headhunter predict`")
    return questions


def _measure_uncompressed_size(path: str) -> int:
    """Returns the size after decompression, or any value over the limit."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as stream:
        if (size := len(stream.read(MAX_UNCOMPRESSED_BYTES + 1))) > MAX_UNCOMPRESSED_BYTES:
            return size
        stream.seek(0)
        if get_extension(path) == ".xlsx":
            return sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        if get_extension(path) == ".parquet":
            import pyarrow.parquet

            metadata = pyarrow.parquet.read_metadata(stream)
            return sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        return size
