import http.server
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest

from headhunter_tf.config.common import ANY_MATCH, CorpusSearchSettings
from headhunter_tf.data.question import Option, Question
from headhunter_tf.retrieval import corpus_watcher
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.retrieval.bm25.embedded import EmbeddedIndex
from headhunter_tf.retrieval.corpus_retriever import load_retriever, open_retriever
from headhunter_tf.retrieval.corpus_watcher import start_watcher
from headhunter_tf.retrieval.passage_search import search_passages
from headhunter_tf.retrieval.search_method import SearchConfig
from tests.retrieval.dense.conftest import FakeEmbedder
from tests.retrieval.dense.test_elastic_index import FakeKnnHandler
from tests.support import ROOT
from tests.waiting import wait_until

WORDS = ["bees", "honey", "sheep", "wool", "milk", "fridge", "oven", "bread", "ice", "river"]
QUESTIONS = [Question(f"Where is {word}?", (Option("milk"), Option("wool"))) for word in WORDS]


@pytest.fixture(autouse=True)
def shorten_intervals(monkeypatch):
    for name in ("POLL_SECONDS", "REMOTE_POLL_SECONDS", "DEBOUNCE_SECONDS", "MIN_RETRY_SECONDS", "MAX_RETRY_SECONDS"):
        monkeypatch.setattr(corpus_watcher, name, 0.01)


@pytest.fixture
def documents(tmp_path, write_file):
    write_file("docs/farm.md", f"# Farm\n\nBees make honey. Sheep give wool.\n\n## Id\n\n{uuid.uuid4().hex}\n")
    write_file("docs/kitchen.md", "# Kitchen\n\nMilk is in the fridge.\n")
    return tmp_path / "docs"


@pytest.fixture
def embedder():
    return FakeEmbedder()


@pytest.fixture
def open_documents(documents, cache_directory, embedder):
    def open_documents(unit="passage", embedder=embedder, **flags):
        settings = CorpusSearchSettings(**{"corpus": documents, "cache_dir": cache_directory} | flags)
        return open_retriever(settings, unit, search=SearchConfig(settings, embedder, None, settings.cache_directory))

    return open_documents


def replace_file(path, content):
    path.parent.mkdir(exist_ok=True)
    path.with_name(".new").write_bytes(content.encode() if isinstance(content, str) else content)
    path.with_name(".new").replace(path)


def apply_update(watcher, change, *arguments):
    update_count = watcher.get_status().update_count
    change(*arguments)
    wait_until(lambda: watcher.get_status().update_count > update_count)


def find_text(retriever, word="milk"):
    return search_passages([Question(word, ())], retriever, 1)[0][0].text


def list_cache(cache_directory, kind):
    return sorted(path.name for path in Path(cache_directory).glob(f"{kind}/*"))


def list_live_indexes(url):
    return set(Cluster(url, trusted=True).send_request("GET", "/headhunter-live-*/_alias"))


@pytest.mark.parametrize("retrieval", ["bm25", "hybrid"])
def test_results_after_random_updates_equal_fresh_index(
    documents, open_documents, tmp_path, cluster_settings, retrieval
):
    if cluster_settings and retrieval == "hybrid":
        pytest.skip("the cluster may have no k-NN plugin; see the test with the fake cluster")
    rng, flags = random.Random(0), {"retrieval": retrieval, **cluster_settings}
    retrievers = {unit: open_documents(unit, **flags) for unit in ("passage", "fact")}
    with start_watcher(list(retrievers.values())) as watcher:
        for step in range(5):
            path = documents / rng.choice(["kitchen.md", "a.md", "sub/b.txt"])
            if path.exists() and rng.random() < 0.5:
                apply_update(watcher, path.unlink)
            else:
                lines = [" ".join(rng.choices(WORDS, k=rng.randint(1, 5))) + "." for _ in range(4)]
                apply_update(watcher, replace_file, path, "\n\n".join([*lines, f"Step {step}."]))
            for unit, retriever in retrievers.items():
                fresh = open_documents(unit, FakeEmbedder(), cache_dir=tmp_path / f"fresh{step}", **flags)
                assert search_passages(QUESTIONS, retriever, 5) == search_passages(QUESTIONS, fresh, 5)
                assert retriever.find_facts(QUESTIONS, 3, ANY_MATCH) == fresh.find_facts(QUESTIONS, 3, ANY_MATCH)
                assert (retriever.count, retriever.fingerprint) == (fresh.count, fresh.fingerprint)


def test_update_embeds_only_changed_lines_before_serving(documents, open_documents, embedder):
    retriever = open_documents()
    retriever.open_search()
    embedder.texts.clear()
    with start_watcher([retriever]) as watcher:
        apply_update(watcher, replace_file, documents / "kitchen.md", "# Kitchen\n\nMilk is in the cellar.\n")
    assert embedder.texts == ["Kitchen Milk is in the cellar."]


def test_change_before_start_is_indexed_and_unchanged_content_is_not(documents, open_documents):
    retriever = open_documents()
    replace_file(documents / "kitchen.md", "Milk is in the cellar.")
    with start_watcher([retriever]) as watcher:
        wait_until(lambda: watcher.get_status().update_count == 1)
        snapshot = retriever.snapshot
        replace_file(documents / "broken.pdf", "not a PDF")
        wait_until(lambda: watcher.get_status().state == "stale")
        (documents / "broken.pdf").unlink()
        wait_until(lambda: watcher.get_status().state == "current")
    assert retriever.snapshot is snapshot
    assert "cellar" in find_text(retriever)


def test_concurrent_searches_never_fail_and_superseded_indexes_are_removed(
    documents, open_documents, cache_directory, cluster_settings
):
    url = cluster_settings.get("elasticsearch")
    other_indexes, stop_event = list_live_indexes(url) if url else None, threading.Event()
    retriever = open_documents(**cluster_settings)
    first_location, first_text = retriever.location, find_text(retriever)

    def search_repeatedly(_):
        texts = [first_text]
        while not stop_event.wait(0.001):
            texts.append(find_text(retriever))
        return texts

    with start_watcher([retriever]) as watcher, ThreadPoolExecutor(3) as pool:
        results = pool.map(search_repeatedly, range(3))
        try:
            for step in range(3):
                apply_update(
                    watcher, replace_file, documents / "kitchen.md", f"# Kitchen\n\nMilk is in version {step}."
                )
        finally:
            stop_event.set()
        assert all(texts == sorted(texts) for texts in results)
    assert "version 2" in find_text(retriever)
    assert len(list_cache(cache_directory, "corpora")) == 1
    assert len(list_cache(cache_directory, "parsed/*")) == 2
    if url:
        assert list_live_indexes(url) - other_indexes == {retriever.location}
        assert Cluster(url, trusted=True).send_request("GET", f"/{first_location}/_count")["count"] == 3
    else:
        assert list_cache(cache_directory, "indexes") == sorted(map(os.path.basename, retriever.snapshot.locations))


def test_search_in_flight_keeps_its_index(documents, open_documents, monkeypatch):
    retriever, question = open_documents("fact"), Question("Where?", (Option("milk honey"),))
    location, expected = retriever.location, retriever.find_facts([question], 5, "wholeQA-Match")
    assert len(expected[0][0]) > 1
    search, is_updated = EmbeddedIndex.search, threading.Event()

    def update_and_search(index, *arguments):
        if not is_updated.is_set():
            is_updated.set()
            apply_update(watcher, replace_file, documents / "farm.md", "Honey is sold out.")
            apply_update(watcher, replace_file, documents / "kitchen.md", "Milk is sold out.")
            assert os.path.isdir(location)
        return search(index, *arguments)

    monkeypatch.setattr(EmbeddedIndex, "search", update_and_search)
    with start_watcher([retriever]) as watcher:
        assert retriever.find_facts([question], 5, "wholeQA-Match") == expected
        wait_until(lambda: not os.path.exists(location))


def test_index_of_another_retriever_and_of_a_run_survive_updates(documents, open_documents, run_directory):
    retriever, other = open_documents(), open_documents()
    expected = find_text(other)
    retriever.save(run_directory)
    with start_watcher([retriever]) as watcher:
        apply_update(watcher, replace_file, documents / "kitchen.md", "Milk is in the cellar.")
        apply_update(watcher, replace_file, documents / "kitchen.md", "Milk is in the attic.")
        location = other.location
        assert os.path.isdir(location)
        assert find_text(other) == expected
        del other
        wait_until(lambda: not os.path.exists(location))
    stored = load_retriever(run_directory, CorpusSearchSettings())
    assert find_text(stored) == expected
    assert start_watcher([stored, None]) is None


@pytest.mark.parametrize(
    ("name", "broken_content", "fixed_content", "cause"),
    [
        ("sub/facts.json", '["milk is sour", "milk', '["milk is sour"]', "line 1: "),
        ("kitchen.md", b"Milk is \xff", "Milk is sour.", "line 1: not UTF-8 text"),
        ("report.docx", b"PK\x03\x04", None, "Word document"),
    ],
)
def test_broken_file_is_reported_and_last_index_serves(
    documents, open_documents, name, broken_content, fixed_content, cause
):
    retriever = open_documents()
    expected = find_text(retriever)
    with start_watcher([retriever]) as watcher:
        replace_file(documents / name, broken_content)
        wait_until(lambda: watcher.get_status().state == "stale")
        [error] = json.loads(json.dumps(watcher.get_status().to_json()))["errors"]
        assert (error["file"], find_text(retriever)) == (name, expected)
        assert cause in error["cause"]
        replace_file(documents / "added.md", "The river is wide.")
        if fixed_content:
            apply_update(watcher, replace_file, documents / name, fixed_content)
        else:
            apply_update(watcher, (documents / name).unlink)
        assert (watcher.get_status().state, watcher.get_status().errors) == ("current", ())
        assert "wide" in find_text(retriever, "river")


def test_missing_corpus_directory_is_reported(documents, open_documents, tmp_path):
    retriever = open_documents()
    with start_watcher([retriever]) as watcher:
        documents.rename(tmp_path / "moved")
        wait_until(lambda: watcher.get_status().state == "stale")
        assert watcher.get_status().errors[0].file == "docs"
        assert "fridge" in find_text(retriever)
        shutil.copytree(tmp_path / "moved", documents)
        wait_until(lambda: watcher.get_status().state == "current")


def test_failed_embedding_is_retried_without_a_change(documents, open_documents, embedder, monkeypatch):
    retriever = open_documents()
    retriever.open_search()
    with start_watcher([retriever]) as watcher:
        with monkeypatch.context() as patch:
            patch.setattr(FakeEmbedder, "__call__", lambda *_: 1 / 0)
            replace_file(documents / "kitchen.md", "Milk is in the cellar.")
            wait_until(lambda: watcher.get_status().state == "stale")
            assert watcher.get_status().to_json()["errors"] == [
                {"file": None, "cause": "ZeroDivisionError: division by zero"}
            ]
        wait_until(lambda: watcher.get_status().state == "current")
    assert "cellar" in find_text(retriever)


def test_remote_corpus_is_watched(open_documents):
    filesystem, url = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}"
    filesystem.pipe(f"{url}/a.md", b"Milk is in the fridge.")
    retriever = open_documents(corpus=url)
    with start_watcher([retriever]) as watcher:
        for word in ("cellar", "pantry"):
            apply_update(watcher, filesystem.pipe, f"{url}/a.md", f"Milk is in the {word}.".encode())
            assert word in find_text(retriever)


class FakeDeletingHandler(FakeKnnHandler):
    def do_DELETE(self):
        self.do_GET()
        self.server.indexes.pop(self.path[1:], None)


@pytest.fixture
def fake_cluster():
    with http.server.HTTPServer(("127.0.0.1", 0), FakeDeletingHandler) as server:
        server.product, server.indexes, server.url = "opensearch", {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_vector_indexes_on_cluster_are_updated_and_deleted(documents, open_documents, fake_cluster, cache_directory):
    retriever = open_documents(retrieval="dense", elasticsearch=fake_cluster.url)
    retriever.open_search()
    shared_names = set(fake_cluster.indexes)
    with start_watcher([retriever]) as watcher:
        for word in ("cellar", "attic"):
            apply_update(watcher, replace_file, documents / "kitchen.md", f"Milk is in the {word}.")
    assert search_passages(QUESTIONS, retriever, 5) == search_passages(QUESTIONS, open_documents(retrieval="dense"), 5)
    assert set(fake_cluster.indexes) == shared_names | {retriever.location, f"{retriever.location}-vectors"}
    shutil.rmtree(cache_directory)  # Otherwise this process would call the stopped server at exit.


WATCHER_SCRIPT = """
import importlib, json, os, signal, sys, threading
from headhunter_tf.config.common import CorpusSearchSettings
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.retrieval.corpus_watcher import start_watcher
from headhunter_tf.retrieval.search_method import SearchConfig
from tests.retrieval.dense.conftest import FakeEmbedder
from tests.waiting import wait_until

settings, (module_name, function_name) = CorpusSearchSettings(**json.loads(sys.argv[1])), sys.argv[2].split(":")
retriever = open_retriever(settings, "passage", search=SearchConfig(settings, FakeEmbedder(), None, settings.cache_dir))
retriever.open_search()
with open(os.path.join(settings.corpus[0], "kitchen.md"), "w") as stream:
    stream.write("Milk is in the cellar.")
setattr(importlib.import_module(module_name), function_name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
with start_watcher([retriever]) as watcher:
    wait_until(lambda: watcher.get_status().update_count)
"""


def run_watcher_process(killing_function, **flags):
    """Returns the exit status of a process that sends itself SIGKILL when an update calls `killing_function`."""
    command = [sys.executable, "-c", WATCHER_SCRIPT, json.dumps(flags, default=str), killing_function]
    return subprocess.run(command, cwd=ROOT, timeout=300).returncode


@pytest.mark.slow
@pytest.mark.parametrize(
    "killing_function",
    [
        "msgspec.json:encode",  # While writing the parse cache.
        "headhunter_tf.retrieval.bm25.embedded:compute_text_hash",
        "numpy.random:default_rng",  # While embedding.
        "faiss:write_index",
        "shutil:rmtree",  # While removing the superseded index.
    ],
)
def test_sigkill_during_update_leaves_usable_cache(
    documents, open_documents, cache_directory, tmp_path, run_cli, killing_function
):
    assert run_watcher_process(killing_function, corpus=documents, cache_dir=cache_directory) == -signal.SIGKILL
    retriever, fresh = open_documents(), open_documents(cache_dir=tmp_path / "fresh")
    assert search_passages(QUESTIONS, retriever, 5) == search_passages(QUESTIONS, fresh, 5)
    assert "cellar" in find_text(retriever)
    del retriever
    run_cli("cache", "--prune", f"--cache_dir={cache_directory}")
    assert list_cache(cache_directory, "*") == []


@pytest.mark.slow
def test_temporary_cluster_index_is_deleted_at_exit_or_after_sigkill(
    documents, open_documents, cache_directory, fake_cluster, run_cli
):
    flags = {"corpus": documents, "cache_dir": cache_directory, "elasticsearch": fake_cluster.url}

    def count_live_indexes(killing_function=None):
        if killing_function:
            replace_file(documents / "kitchen.md", "Milk is in the fridge.")
            run_watcher_process(killing_function, **flags)
        return sum(name.startswith("headhunter-live-") for name in fake_cluster.indexes)

    assert count_live_indexes("headhunter_tf.retrieval.bm25.elastic:fill_index") == 1
    run_cli("cache", "--prune", f"--cache_dir={cache_directory}")
    assert count_live_indexes() == 1
    run_cli("cache", "--prune", f"--cache_dir={cache_directory}", f"--elasticsearch={fake_cluster.url}")
    assert count_live_indexes() == 0
    assert count_live_indexes("headhunter_tf.retrieval.bm25.elastic:fill_index") == 1
    assert count_live_indexes("faiss:write_index") == 0  # This process never calls it, and exits normally.
    assert len(fake_cluster.indexes) == 1
