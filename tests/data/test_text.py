import gzip

import pytest

from headhunter_tf.data import text
from headhunter_tf.data.text import read_lines
from headhunter_tf.errors import HeadhunterError


@pytest.mark.parametrize("block_chars", [1, 3, 1000])
def test_lines_split_only_on_lf_crlf_and_cr(write_file, monkeypatch, block_chars):
    monkeypatch.setattr(text, "_BLOCK_CHARS", block_chars)
    path = write_file("a.txt", "\ufeffone\r\n\ntwo\u2028é\x0c\rlast")
    assert list(read_lines(path)) == [(1, "one"), (2, ""), (3, "two\u2028é\x0c"), (4, "last")]


def test_gzip_is_decompressed(write_file):
    assert list(read_lines(write_file("a.txt.gz", gzip.compress(b"a\nb\n")))) == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("content", [b"plain text", gzip.compress(b"line\n" * 100)[:-12]], ids=["plain", "truncated"])
def test_corrupt_gzip_is_rejected(write_file, content):
    with pytest.raises(HeadhunterError, match=r"a\.gz:1: cannot be read"):
        list(read_lines(write_file("a.gz", content)))


@pytest.mark.parametrize(
    ("content", "line"),
    [(b"ok\n" * 400_000 + b"caf\xe9\n", 400_001), ("hi".encode("utf-16"), 1), ("hi".encode("utf-16-le"), 1)],
    ids=["latin-1", "utf-16", "utf-16 without BOM"],
)
def test_non_utf8_error_reports_line(write_file, content, line):
    with pytest.raises(HeadhunterError, match=f"a.txt:{line}: not UTF-8"):
        list(read_lines(write_file("a.txt", content)))


def test_overlong_line_is_rejected(write_file, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARS", 4)
    monkeypatch.setattr(text, "MAX_LINE_CHARS", 10)
    with pytest.raises(HeadhunterError, match=":2: the line is longer than 10"):
        list(read_lines(write_file("a.txt", "0123456789\n" + "x" * 11)))
