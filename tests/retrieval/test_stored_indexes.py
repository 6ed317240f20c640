"""Indexes of release 0.5 keep analyzer version 1, and return the hits that were recorded with that release."""

import json
import shutil
import uuid

import pytest

from headhunter_tf.config.common import CONCEPT_MATCH
from headhunter_tf.data.question import Option, Question
from headhunter_tf.data.readers import read_questions
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.retrieval.bm25.stems import extract_stems
from headhunter_tf.retrieval.corpus_retriever import attach_facts
from headhunter_tf.retrieval.passage_search import search_passages
from headhunter_tf.storage import paths
from tests.support import ROOT

STORED = ROOT / "tests/stored/release_0_5"


def create_cluster_index(url):
    """Sends the requests of release 0.5, and returns the description that it stored."""
    cluster, name = Cluster(url, trusted=True), f"headhunter-{uuid.uuid4().hex}"
    facts = (STORED / "facts.txt").read_text().splitlines()
    fields = {
        "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
        "position": {"type": "long"},
    }
    mappings = {"dynamic": False, "properties": fields, "_meta": {"headhunter": {"format": 1, "count": len(facts)}}}
    cluster.send_request("PUT", f"/{name}", {"settings": {"number_of_shards": 1}, "mappings": mappings})
    lines = []
    for position, text in enumerate(facts):
        document = {"text": text, "source": f"facts.txt:{position + 1}", "position": position}
        lines += [{"create": {"_id": str(position)}}, document | {"terms": " ".join(extract_stems(text))}]
    cluster.send_request("POST", f"/{name}/_bulk?refresh=true", lines)
    return {"kind": "elasticsearch", "url": url, "name": name}


@pytest.fixture
def retriever(cluster_settings, load_saved, run_directory):
    shutil.copytree(STORED / "runs/defaults/knowledge", run_directory)
    if cluster_settings:
        manifest_file = f"{run_directory}/knowledge.json"
        description = create_cluster_index(cluster_settings["elasticsearch"])
        paths.write_json(manifest_file, paths.read_json(manifest_file) | {"index": description})
    return load_saved(run_directory)


def test_stored_index_returns_recorded_hits(retriever):
    questions = attach_facts(read_questions(str(STORED / "dev.csv")), retriever, 3, CONCEPT_MATCH)
    expected = json.loads((STORED / "expected.json").read_text())["retrieved"]
    assert [question.to_json() for question in questions] == expected


def test_stored_index_is_queried_with_its_own_analyzer(retriever, retrieve_texts):
    # Version 2 would remove the soft hyphen, and search for "bakerbalcony".
    assert sorted(retrieve_texts(retriever, "baker\u00adbalcony")) == [
        "A baker gets up early to knead loaves.",
        "A balcony juts out from an upper floor.",
    ]


def test_stored_index_supports_passage_queries(retriever):
    [[hit]] = search_passages([Question("Who kneads loaves?", (Option("baker"), Option("pilot")))], retriever, 1)
    assert hit.text == "A baker gets up early to knead loaves."
