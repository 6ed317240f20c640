import pytest

from headhunter_tf.data.readers import read_questions


@pytest.fixture
def write_file(tmp_path):
    """A function that writes `content` (text or bytes) to the file `name` and returns its path."""

    def write_content(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write_content


@pytest.fixture
def parse_file(write_file):
    """A function that returns the questions of a file with the given `name` and `content`."""
    return lambda name, content: list(read_questions(write_file(name, content)))
