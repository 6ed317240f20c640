import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.storage import paths


def test_failed_write_keeps_old_file_and_removes_temporary_file(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyError), paths.open_for_writing(str(tmp_path / "file")) as stream:
        stream.write(b"partial")
        raise KeyError
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("file", b"old")]


def test_gz_suffix_enables_compression(tmp_path):
    paths.write_bytes(str(tmp_path / "file.gz"), b"text")
    assert (
        gzip.decompress((tmp_path / "file.gz").read_bytes()) == paths.read_bytes(str(tmp_path / "file.gz")) == b"text"
    )


def test_write_follows_symbolic_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    paths.write_bytes(str(tmp_path / "link"), b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


def test_pipe_is_accepted_as_output_and_rejected_as_input(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        paths.write_bytes(str(pipe), b"text")
    assert received.result() == b"text"
    with pytest.raises(HeadhunterError, match="Save it to a file"):
        paths.read_bytes(str(pipe))


def test_failed_cleanup_does_not_replace_original_error(tmp_path, monkeypatch):
    def fail_removal(path):
        raise OSError("Directory not empty")

    monkeypatch.setattr(paths, "remove_path", fail_removal)
    with pytest.raises(KeyError), paths.replace_atomically(str(tmp_path / "index")):
        raise KeyError
