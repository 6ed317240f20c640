"""Fixtures that write a corpus and return its facts as (source, text) pairs."""

import pytest

from headhunter_tf.retrieval.corpus.corpus import Corpus


def write_files(directory, content_by_name):
    for name, content in content_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [str(directory / name) for name in content_by_name]


def read_facts(paths):
    return [(fact.source, fact.text) for fact in Corpus(paths).iter_facts()]


@pytest.fixture
def read_files(tmp_path):
    return lambda content_by_name: read_facts(write_files(tmp_path, content_by_name))


@pytest.fixture
def read_file(read_files):
    return lambda name, content: read_files({name: content})


@pytest.fixture
def read_directory(tmp_path):
    def write_and_read_directory(content_by_name):
        write_files(tmp_path / "notes", content_by_name)
        return read_facts([str(tmp_path / "notes")])

    return write_and_read_directory


@pytest.fixture
def read_texts(read_file):
    return lambda name, content: [text for _, text in read_file(name, content)]


@pytest.fixture
def read_passages(tmp_path):
    """Returns the source and the lines of each passage."""

    def write_and_read_passages(name, content):
        passages = Corpus(write_files(tmp_path, {name: content})).iter_passages()
        return [(passage.source, passage.text.split("\n")) for passage in passages]

    return write_and_read_passages
