import hashlib
import zipfile

import pytest

from headhunter_tf.data import binary_tables
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.corpus import Corpus


def test_facts_are_deduplicated_across_files(read_files):
    facts = read_files({"a.txt": "one\ntwo", "b.json": '["two", "three"]'})
    assert facts == [("a.txt:1", "one"), ("a.txt:2", "two"), ("b.json[1]", "three")]


def test_hidden_empty_and_unsupported_files_are_skipped(read_directory):
    files = {".git/a.txt": "no", "~$a.docx": "no", "a.png": b"\x89", "b.txt": "", "c.txt": "yes"}
    assert read_directory(files) == [("c.txt:1", "yes")]


def test_each_convertible_document_is_named(read_directory, caplog):
    assert read_directory({f"{index}.doc": "no" for index in range(7)} | {"a.txt": "yes"}) == [("a.txt:1", "yes")]
    assert "skipped 6.doc, whose format is unsupported; save it as DOCX" in caplog.text


def test_directory_without_documents_is_rejected(read_directory):
    with pytest.raises(HeadhunterError, match="contains no documents"):
        read_directory({"a.png": b"\x89"})


def test_formats_that_release_0_5_skipped_have_separate_checksums(tmp_path):
    for name in ("a.txt", "b.pptx", "c.xlsx"):
        (tmp_path / name).write_text("x")
    corpus, checksum = Corpus([str(tmp_path), str(tmp_path / "a.txt")]), hashlib.sha256(b"x").hexdigest()
    assert corpus.checksums == [("/a.txt", checksum), ("a.txt", checksum)]
    assert corpus.added_checksums == [("/b.pptx", checksum), ("/c.xlsx", checksum)]


def test_directory_may_mix_documents_and_tables(read_directory):
    facts = read_directory({"a.md": "Tea is hot.", "b.csv": "item,price\ntea,2"})
    assert facts == [("a.md:1", "Tea is hot."), ("b.csv:2", "item: tea; price: 2")]


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.pptx", "a.xlsx"])
def test_corrupt_document_is_named(read_directory, name):
    with pytest.raises(HeadhunterError, match=f"{name}: cannot be read as"):
        read_directory({name: "corrupt", "b.md": "Tea is hot."})


@pytest.mark.parametrize("name", ["a.docx", "a.pptx", "a.xlsx"])
def test_unzipped_size_is_limited(tmp_path, monkeypatch, name):
    monkeypatch.setattr(binary_tables, "MAX_UNZIPPED_BYTES", 100)
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xml", " " * 101)
    with pytest.raises(HeadhunterError, match=f"{name}: the unzipped size exceeds"):
        list(Corpus([str(tmp_path)]).iter_facts())
