import os
import tracemalloc
from pathlib import Path

import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.retrieval.corpus import corpus as corpus_module
from headhunter_tf.retrieval.corpus.corpus import Corpus, CorpusFile
from headhunter_tf.storage import paths
from tests.support import ROOT

FILES = {"a.md": "# Farm\n\nBees make honey. Sheep give wool.\n", "b.html": "<p>Ice is cold.</p>", "c.txt": "milk\n"}


@pytest.fixture
def documents(tmp_path, write_file):
    for name, content in FILES.items():
        write_file(f"docs/{name}", content)
    return tmp_path / "docs"


@pytest.fixture
def parsed_names(monkeypatch):
    names, read_content = [], CorpusFile._read_content
    monkeypatch.setattr(CorpusFile, "_read_content", lambda file: names.append(file.name) or read_content(file))
    return names


def read_corpus(path, cache_directory=""):
    corpus = Corpus([str(path)], cache_directory)
    return list(corpus.iter_facts()), list(corpus.iter_passages())


def list_cached_files(cache_directory):
    return sorted(Path(cache_directory).glob("parsed/*/*"))


def test_cached_results_equal_parsed_results(cache_directory, parsed_names):
    directory = ROOT / "benchmarks/quizzes/development/documents"
    expected = read_corpus(directory)
    assert read_corpus(directory, cache_directory) == expected
    parsed_names.clear()
    assert read_corpus(directory, cache_directory) == expected
    assert parsed_names == []


def test_index_command_parses_only_changed_files(documents, cache_directory, parsed_names, run_cli):
    arguments = ("index", f"--corpus={documents}", f"--cache_dir={cache_directory}")
    run_cli(*arguments)
    (documents / "b.html").write_text("<p>Ice is very cold.</p>")
    (documents / "c.txt").rename(documents / "d.txt")
    parsed_names.clear()
    run_cli(*arguments)
    assert set(parsed_names) == {"b.html", "d.txt"}
    assert len(list_cached_files(cache_directory)) == 2 * len(FILES)
    assert read_corpus(documents, cache_directory) == read_corpus(documents)


def test_previous_corpus_supplies_checksums_of_unchanged_files(documents, monkeypatch):
    previous, status = Corpus([str(documents)]), os.stat(documents / "c.txt")
    while os.stat(documents / "c.txt").st_ctime_ns == status.st_ctime_ns:  # Timestamps advance in ticks.
        (documents / "c.txt").write_text("silk\n")
        os.utime(documents / "c.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    expected, hashed_paths, compute_sha256 = Corpus([str(documents)]).checksums, [], paths.compute_sha256
    monkeypatch.setattr(paths, "compute_sha256", lambda path: hashed_paths.append(path) or compute_sha256(path))
    assert Corpus([str(documents)], previous=previous).checksums == expected != previous.checksums
    assert hashed_paths == [str(documents / "c.txt")]


def test_file_that_changes_after_its_checksum_is_not_cached(documents, cache_directory):
    expected, corpus = read_corpus(documents), Corpus([str(documents)], cache_directory)
    (documents / "a.md").write_text("# Farm\n\nBees ma")
    with pytest.raises(HeadhunterError, match=r"a\.md: it changed while it was being indexed"):
        list(corpus.iter_facts())
    (documents / "a.md").write_text(FILES["a.md"])
    assert read_corpus(documents, cache_directory) == expected


def test_interrupted_iteration_stores_nothing(documents, cache_directory):
    facts = Corpus([str(documents)], cache_directory).iter_facts()
    next(facts)
    facts.close()
    assert list_cached_files(cache_directory) == []


@pytest.mark.parametrize("removed_byte_count", [1, 3, 10, 10_000])
def test_truncated_cache_file_is_a_cache_miss(documents, cache_directory, removed_byte_count):
    expected = read_corpus(documents, cache_directory)
    for file in list_cached_files(cache_directory):
        file.write_bytes(file.read_bytes()[:-removed_byte_count])
    assert read_corpus(documents, cache_directory) == expected


def test_damaged_cache_file_is_reported(documents, cache_directory):
    read_corpus(documents, cache_directory)
    list_cached_files(cache_directory)[0].write_bytes(b"[[\xff\n[]\n")
    with pytest.raises(HeadhunterError, match=r"jsonl: the cached file is damaged\. Delete it"):
        read_corpus(documents, cache_directory)


def test_large_fact_file_bypasses_the_cache_but_large_document_does_not(documents, cache_directory, monkeypatch):
    monkeypatch.setattr(corpus_module, "MAX_CACHED_FACT_FILE_BYTES", 0)
    read_corpus(documents / "c.txt", cache_directory)
    assert list_cached_files(cache_directory) == []
    read_corpus(documents / "a.md", cache_directory)
    assert len(list_cached_files(cache_directory)) == 2


def test_cache_is_streamed(write_file, cache_directory, monkeypatch):
    monkeypatch.setattr(corpus_module, "MAX_CACHED_FACT_FILE_BYTES", 1 << 30)
    path = write_file("facts.txt", f"{'x' * 400}\n" * 50_000)
    for _ in ("write", "read"):
        tracemalloc.start()
        fact_count = len(list(Corpus([path], cache_directory).iter_facts()))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert fact_count == len(list_cached_files(cache_directory)) == 1
        assert peak_bytes < os.path.getsize(path) / 2
