import gc
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import headhunter_tf
from headhunter_tf.cli.main import main
from headhunter_tf.config.common import CorpusSearchSettings
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.retrieval.retriever import Query
from headhunter_tf.retrieval.search_method import SearchConfig
from headhunter_tf.storage import leases
from headhunter_tf.storage.locks import hold_lock
from tests.retrieval.dense.conftest import FakeEmbedder
from tests.support import ROOT, create_train_flags

KEY = "0123456789abcdef01234567"
DAY_SECONDS = 24 * 3600


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADHUNTER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def run_cache(cache, run_cli):
    return lambda *arguments: list(map(json.loads, run_cli("cache", *arguments).splitlines()))


@pytest.fixture
def open_guide(tmp_path, cache):
    def open_guide():
        (tmp_path / "guide.md").write_text("# Guide\n\nMilk is white. Ice is cold.\n")
        settings = CorpusSearchSettings(corpus=tmp_path / "guide.md")
        retriever = open_retriever(settings, "passage", search=SearchConfig(settings, FakeEmbedder(), None, str(cache)))
        retriever.open_search()
        return retriever

    return open_guide


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def write_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("content")


def set_age(directory, days):
    for path in directory.rglob("*"):
        os.utime(path, (time.time() - days * DAY_SECONDS,) * 2)


def test_missing_cache_is_empty_and_not_created(cache, run_cache):
    assert run_cache() == run_cache("--prune") == []
    assert not cache.exists()


def test_listing_reports_sizes_and_changes_nothing(cache, run_cache, open_guide):
    open_guide()
    files, rows = read_files(cache), run_cache()
    assert {row["kind"] for row in rows} == {"indexes", "vectors", "parsed", "corpora"}
    assert sum(row["bytes"] for row in rows) == sum(map(len, files.values()))
    assert not any(row["in_use"] or row["removed"] for row in rows)
    assert (read_files(cache), run_cache()) == (files, rows)


def test_prune_keeps_entries_in_use(cache, run_cache, open_guide):
    retriever = open_guide()
    expected = retriever.search([Query("milk")], 1)
    rows = run_cache("--prune")
    assert sorted(row["kind"] for row in rows if row["in_use"]) == ["indexes", "indexes", "parsed", "vectors"]
    assert all(row["removed"] != row["in_use"] == os.path.exists(row["path"]) for row in rows)
    assert retriever.search([Query("milk")], 1) == expected
    del retriever
    run_cache("--prune")
    assert read_files(cache) == {}
    assert open_guide().search([Query("milk")], 1) == expected


def test_unused_days_keeps_recently_used_entries(cache, run_cache, open_guide):
    open_guide()
    write_files(cache, f"records/{KEY}/records.json")
    set_age(cache, 10)
    assert not any(row["removed"] for row in run_cache("--prune", "--unused_days=11"))
    open_guide()
    removed_kinds = {row["kind"] for row in run_cache("--prune", "--unused_days=9") if row["removed"]}
    assert removed_kinds - {"corpora"} == {"records"}
    assert len(list(cache.glob("indexes/*/"))) == 2


def test_prune_keeps_what_headhunter_did_not_create(cache, run_cache, tmp_path):
    write_files(cache, "notes.txt", "data/train.jsonl", "indexes/mine/index.json", f"indexes/{KEY}.txt")
    write_files(cache, f"indexes/{KEY}/index.json", f"indexes/{KEY}/notes.txt", f"records/{KEY}/run/run.json")
    write_files(cache, f"parsed/{KEY}", f"corpora/{KEY}.json/notes.txt", "vectors/glove.txt")
    write_files(tmp_path, "elsewhere/vectors.sqlite")
    (cache / "vectors" / KEY).symlink_to(tmp_path / "elsewhere")
    set_age(cache, 10)
    files = read_files(tmp_path)
    assert run_cache("--prune") == []
    assert read_files(tmp_path) == files


def test_prune_keeps_entries_that_are_being_written(cache, run_cache):
    write_files(cache, f"indexes/{KEY}.partial/meta.json", f"records/{KEY}/00000.tfrecord.{'0' * 32}.partial")
    with hold_lock(f"{cache}/indexes/{KEY}.lock", blocking=False):
        assert [row["in_use"] for row in run_cache("--prune")] == [True, True]
    set_age(cache, 2)
    run_cache("--prune")
    assert read_files(cache) == {}


def test_cache_of_release_0_5_is_listed_and_pruned(cache, run_cache):
    shutil.copytree(ROOT / "tests/stored/release_0_5/cache", cache)
    assert {Path(row["path"]) for row in run_cache()} == set(cache.glob("*/*/"))
    run_cache("--prune")
    assert list(cache.glob("*/*")) == []


def test_lease_is_of_the_recreated_directory(tmp_path):
    directory = str(tmp_path / "entry")
    removed_lease = leases.acquire_directory_lease(directory)
    os.rmdir(removed_lease.path)
    lease = leases.acquire_directory_lease(directory)
    with leases.lock_if_unused([lease.path]) as is_unused:
        assert not is_unused


@pytest.mark.parametrize(
    ("argument", "message"),
    [("--unused_days=3", "--unused_days needs --prune"), ("--cache_dir=memory://cache", "must be on local disk")],
)
def test_invalid_flags_are_reported(capsys, argument, message):
    assert main(["cache", argument]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_index_of_another_process_is_kept_until_it_is_killed(run_cache, tmp_path):
    (tmp_path / "facts.txt").write_text("milk is white\n")
    script = (
        "import sys; from headhunter_tf.retrieval.corpus_retriever import CorpusSettings, open_retriever; "
        "retriever = open_retriever(CorpusSettings(corpus=sys.argv[1])); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "facts.txt"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert [row["in_use"] for row in run_cache("--prune")] == [True, True]
        process.kill()
    assert [row["removed"] for row in run_cache("--prune")] == [True, True]


@pytest.mark.slow
def test_run_answers_after_prune(cache, run_cache, dataset_directory, tmp_path):
    run = headhunter_tf.train(**create_train_flags(dataset_directory, tmp_path / "runs"))["model"]
    files, rows = read_files(Path(run)), run_cache()
    assert sum(row["kind"] == "records" for row in rows) == 2
    expected = headhunter_tf.load(run).evaluate(dataset_directory / "dev.csv")
    gc.collect()
    assert all(row["removed"] for row in run_cache("--prune"))
    assert files.items() <= read_files(Path(run)).items()
    assert headhunter_tf.load(run).evaluate(dataset_directory / "dev.csv") == expected
