"""Tied facts are ordered by a hash of their text, whatever their order in the corpus."""

import os
import random
from unittest import mock

import pytest

from headhunter_tf import limits
from headhunter_tf.retrieval.bm25 import embedded
from headhunter_tf.retrieval.retriever import Query, compute_text_hash


def test_text_hash_is_stable():
    assert compute_text_hash("milk") == 7390573173044197321


@pytest.mark.parametrize("seed", range(3))
def test_ties_are_invariant_to_line_order(create_retriever, retrieve_texts, cluster_settings, seed):
    tied = [f"kiln {number} is hot" for number in range(1_000, 2_500)]
    lower = [f"kiln {number} is not hot today" for number in range(1_000, 2_500)]
    facts = ["kiln", *tied, *lower]
    retriever = create_retriever(random.Random(seed).sample(facts, len(facts)), **cluster_settings)
    for count in (1, 2, 7, limits.MAX_FACTS):
        assert retrieve_texts(retriever, "kiln", count=count) == ["kiln", *sorted(tied, key=compute_text_hash)][:count]


def test_ties_across_segments_are_not_all_fetched(create_retriever, monkeypatch):
    monkeypatch.setattr(embedded, "_WRITER_HEAP_BYTES", 15_000_000)
    facts = [f"{'fridge' if n % 100 == 99 else 'oven'} x{n} y{n} z{n}" for n in range(60_000)]
    retriever = create_retriever(facts)
    assert sum(name.endswith(".idx") for name in os.listdir(retriever.location)) > 1
    index = embedded.EmbeddedIndex(retriever.location)
    index._searcher = mock.Mock(wraps=index._searcher)
    for term, tied in [("fridg", facts[99::100]), ("oven", [fact for fact in facts if "oven" in fact])]:
        queries = [Query("", (term,), tie_order="position"), Query("", (term,), tie_order="text")]
        by_position, by_text = ([hit.text for hit in hits] for hits in index.search(queries, 7))
        assert by_position == tied[:7]
        assert by_text == sorted(tied, key=compute_text_hash)[:7]
    assert max(call.args[1] for call in index._searcher.search.call_args_list) < len(facts) / 10
