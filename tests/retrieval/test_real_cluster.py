"""Runs against the server at HEADHUNTER_TEST_ELASTICSEARCH, which `.ci/opensearch start` provides."""

import os
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.retrieval.retriever import Query

URL = os.environ.get("HEADHUNTER_TEST_ELASTICSEARCH", "")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not URL, reason="HEADHUNTER_TEST_ELASTICSEARCH is not set")]

WORDS = [f"w{number}" for number in range(30)]


@pytest.fixture
def cluster():
    return Cluster(URL, trusted=True)


@pytest.fixture
def facts():
    rng = random.Random(0)
    # The random fact gives each test an index of its own.
    return [
        *(" ".join(rng.sample(WORDS, rng.randint(2, 6))) for _ in range(300)),
        "Cafés say no",
        uuid.uuid4().hex,
    ]


@pytest.fixture
def retriever(cluster, create_retriever, facts):
    retriever = create_retriever(facts, elasticsearch=URL)
    yield retriever
    cluster.send_request("DELETE", f"/{retriever.location}")


def test_cluster_results_match_embedded_index(retriever, create_retriever, facts, retrieve_texts):
    embedded = create_retriever(facts)
    assert retriever.count == embedded.count
    passage = " ".join(f"w{number}" for number in range(3_000))
    cases = [(word, "w1 w2 w3", "w4") for word in WORDS]
    cases += [
        ("no", "", ""),
        ("cafe", "", ""),
        ("?", "w1", ""),
        ('w1 AND ("', "*:*", ""),
        (passage, passage, ""),
    ]
    for option, text, concept in cases:
        expected = retrieve_texts(embedded, option, text, concept=concept, count=8)
        assert retrieve_texts(retriever, option, text, concept=concept, count=8) == expected


def test_cluster_hits_match_embedded_hits_up_to_score_scale(retriever, create_retriever, facts):
    queries = [Query("w1 w2", ("w1",), (("w2", 0.3),))]
    [hits], [expected] = retriever.search(queries, 8), create_retriever(facts).search(queries, 8)
    assert len(hits) == 8
    assert [(hit.id, hit.fact) for hit in hits] == [(hit.id, hit.fact) for hit in expected]
    scale = hits[0].score / expected[0].score
    assert [hit.score for hit in hits] == pytest.approx([scale * hit.score for hit in expected], rel=1e-4)


def test_incomplete_index_is_rejected_until_rebuilt(
    cluster, retriever, create_retriever, facts, retrieve_texts, load_saved, run_directory
):
    retriever.save(run_directory)
    cluster.send_request("DELETE", f"/{retriever.location}/_doc/0?refresh=true")
    with pytest.raises(HeadhunterError, match="was built with"):
        create_retriever(facts, elasticsearch=URL)
    cluster.send_request("PUT", f"/{retriever.location}/_mapping", {"_meta": {"headhunter": {"format": 1}}})
    with pytest.raises(HeadhunterError, match="incomplete"):
        retrieve_texts(load_saved(run_directory, elasticsearch=URL), "no")
    assert create_retriever(facts, elasticsearch=URL).count == retriever.count
    assert retrieve_texts(load_saved(run_directory, elasticsearch=URL), "w1") == retrieve_texts(retriever, "w1")


def test_concurrent_builds_create_one_index(cluster, retriever, open_corpus, tmp_path):
    cluster.send_request("DELETE", f"/{retriever.location}")

    def build_index(_):
        return open_corpus(str(tmp_path / "facts.txt"), elasticsearch=URL).count

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(build_index, range(2))) == [retriever.count] * 2


def test_foreign_index_is_not_modified(cluster, retriever, create_retriever, facts):
    name = retriever.location
    cluster.send_request("DELETE", f"/{name}")
    cluster.send_request("PUT", f"/{name}/_doc/mine?refresh=true", {"owner": "someone else"})
    before = cluster.send_request("GET", f"/{name}")
    with pytest.raises(HeadhunterError, match="did not create"):
        create_retriever(facts, elasticsearch=URL)
    assert cluster.send_request("GET", f"/{name}") == before
    assert cluster.send_request("GET", f"/{name}/_count")["count"] == 1
