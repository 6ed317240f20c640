"""Streams UTF-8 text files by block or by line. Errors report the line number."""

import io
import posixpath
import zlib
from collections.abc import Iterator

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

MAX_LINE_CHARS = 64_000_000  # fits a question with the maximum number of options and facts
_BLOCK_CHARS = 1 << 20

NumberedLine = tuple[int, str]  # 1-based line number, text


def get_extension(path: str) -> str:
    """Returns the lowercase extension of `path`, ignoring a trailing `.gz`."""
    return posixpath.splitext(path.lower().removesuffix(".gz"))[1]


def read_lines(path: str) -> Iterator[NumberedLine]:
    """Yields every line, including empty ones, without its terminator."""
    line_number, partial_line = 1, ""
    for block in read_blocks(path):
        *lines, partial_line = (partial_line + block).split("\n")
        if len(lines[0] if lines else partial_line) > MAX_LINE_CHARS:
            raise HeadhunterError(f"the line is longer than {MAX_LINE_CHARS:,} characters", file=path, line=line_number)
        yield from enumerate(lines, line_number)
        line_number += len(lines)
    if partial_line:
        yield line_number, partial_line


def read_blocks(path: str) -> Iterator[str]:
    """Yields a file's text in blocks, without a byte-order mark, and with CRLF and CR translated to LF."""
    line_number = 1
    with paths.open_for_reading(path) as stream:
        # Strict decoding rejects a whole buffer at once; surrogateescape preserves the offset of an invalid byte.
        text_stream = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        try:
            while block := text_stream.read(_BLOCK_CHARS):
                _check_encoding(block, path, line_number)
                yield block
                line_number += block.count("\n")
        except (OSError, EOFError, zlib.error) as error:
            raise HeadhunterError(f"cannot be read from this line on: {error}", file=path, line=line_number) from error


def _check_encoding(block: str, path: str, first_line_number: int) -> None:
    try:
        block.encode()
        offset = block.find("\0")  # NUL is valid UTF-8, but indicates UTF-16 or a binary file
    except UnicodeEncodeError as error:
        offset = error.start
    if offset >= 0:
        cause = f"not UTF-8 text (byte 0x{ord(block[offset]) & 0xFF:02x})"
        line_number = first_line_number + block.count("\n", 0, offset)
        raise HeadhunterError(cause, file=path, line=line_number, hint='Save it as UTF-8 (in Excel, "CSV UTF-8").')
