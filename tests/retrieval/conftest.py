import os

import pytest

from headhunter_tf.config import cluster_url
from headhunter_tf.config.common import CONCEPT_MATCH, CorpusSettings
from headhunter_tf.data.question import Option, Question
from headhunter_tf.retrieval.bm25 import cluster
from headhunter_tf.retrieval.corpus_retriever import attach_facts, load_retriever, open_retriever

URL_VARIABLE = "HEADHUNTER_TEST_ELASTICSEARCH"


@pytest.fixture(autouse=True)
def clear_credentials_and_retry_delays(monkeypatch):
    for name in ("API_KEY_VARIABLE", "USER_VARIABLE", "PASSWORD_VARIABLE", "CA_FILE_VARIABLE"):
        monkeypatch.delenv(getattr(cluster_url, name), raising=False)
    monkeypatch.setattr(cluster, "RETRY_DELAYS_SECONDS", (0, 0, 0))


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.slow)])
def cluster_settings(request):
    """The settings that select each kind of index."""
    if request.param == "embedded":
        return {}
    return {"elasticsearch": os.environ.get(URL_VARIABLE) or pytest.skip(f"{URL_VARIABLE} is not set")}


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


@pytest.fixture
def cache_directory(tmp_path):
    return str(tmp_path / "cache")


@pytest.fixture
def run_directory(tmp_path):
    return str(tmp_path / "run")


@pytest.fixture
def open_corpus(cache_directory):
    return lambda path, **settings: open_retriever(CorpusSettings(corpus=[path], cache_dir=cache_directory, **settings))


@pytest.fixture
def create_retriever(write_file, open_corpus):
    return lambda facts, **settings: open_corpus(write_file("facts.txt", "\n".join(facts)), **settings)


@pytest.fixture
def load_saved(cache_directory):
    return lambda path, **settings: load_retriever(path, CorpusSettings(cache_dir=cache_directory, **settings))


@pytest.fixture
def retrieve_texts():
    def retrieve_texts(retriever, option, text="", *, count=5, mode=CONCEPT_MATCH, **fields):
        [question] = attach_facts([Question(text, (Option(option),), **fields)], retriever, count, mode)
        return [fact.text for fact in question.options[0].facts]

    return retrieve_texts
