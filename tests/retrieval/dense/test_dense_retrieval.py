import logging
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from headhunter_tf import HeadhunterError, Option, Question
from headhunter_tf.config.common import CorpusSearchSettings
from headhunter_tf.retrieval import search_method
from headhunter_tf.retrieval.corpus_retriever import load_retriever
from headhunter_tf.retrieval.dense import faiss_index, vector_cache
from headhunter_tf.retrieval.passage_search import MAX_EMBEDDED_OPTION_COUNT, search_passages

GUIDE = "# Site\n\n## Garage\n\nA car is parked here. Oil is sold too.\n\n## Clinic\n\nA doctor visits. Bring soap.\n"
GARAGE = "Site > Garage\nA car is parked here.\nOil is sold too."
WORDS = [f"w{number}x" for number in range(60)]


def create_lines(count):
    generator = random.Random(0)
    return list(dict.fromkeys(" ".join(generator.sample(WORDS, 4)) for _ in range(count)))


def search_text(retriever, text, top_k=5, options=("yes", "no")):
    return search_passages([Question(text, tuple(map(Option, options)))], retriever, top_k)[0]


@pytest.mark.parametrize("method", [None, "dense", "hybrid"])
def test_paraphrase_is_found_only_by_embedding(write_file, open_passages, method):
    corpus = write_file("guide.md", GUIDE)
    assert search_text(open_passages(corpus, retrieval="bm25"), "automobile stationed?") == []
    hit = search_text(open_passages(corpus, retrieval=method), "automobile stationed?")[0]
    assert (hit.id, hit.text, hit.source) == (0, GARAGE, "guide.md:5")


@pytest.mark.parametrize("method", ["dense", "hybrid"])
@pytest.mark.parametrize(("question", "expects_warning"), [("automobile stationed?", False), ("w1x w2x?", True)])
def test_unrelated_corpus_is_reported(write_file, open_passages, caplog, method, question, expects_warning):
    assert search_text(open_passages(write_file("guide.md", GUIDE), retrieval=method), question)
    assert ("The corpus matches 0 of 1" in caplog.text) == expects_warning


def test_term_match_outranks_equal_similarity_in_hybrid(write_file, open_passages):
    corpus = write_file("facts.txt", "red automobile\nred car\nblue soap")
    dense = search_text(open_passages(corpus, retrieval="dense"), "car", 2)
    hybrid = search_text(open_passages(corpus, retrieval="hybrid"), "car", 2)
    assert dense[0].score == dense[1].score
    assert [hit.text for hit in hybrid] == ["red car", "red automobile"]


@pytest.mark.parametrize("max_exact_vectors", [10, faiss_index.MAX_EXACT_VECTORS])
@pytest.mark.parametrize("top_k", [1, 100])
def test_dense_hits_match_brute_force(write_file, open_passages, embedder, monkeypatch, max_exact_vectors, top_k):
    monkeypatch.setattr(faiss_index, "MAX_EXACT_VECTORS", max_exact_vectors)
    lines = create_lines(1700)
    hits = search_text(open_passages(write_file("facts.txt", "\n".join(lines)), retrieval="dense"), "w1x w2x", top_k)
    similarities = embedder(lines) @ embedder(["w1x w2x"])[0]
    assert [hit.score for hit in hits] == pytest.approx(sorted(similarities, reverse=True)[:top_k], abs=1e-5)
    assert [hit.score for hit in hits] == pytest.approx([similarities[hit.id] for hit in hits], abs=1e-5)
    assert [hit.text for hit in hits] == [lines[hit.id] for hit in hits]


def test_top_k_is_reached_when_nearest_lines_share_passages(write_file, open_passages):
    sections = [
        f"# S{first}\n\n" + "".join(f"- car {first}\n- car {first} {n}\n" for n in range(30)) for first in "abc"
    ]
    corpus = write_file("cars.md", "\n".join([*sections, "# Other\n\nA car needs much oil and some soap too.\n"]))
    retriever = open_passages(corpus, retrieval="dense")
    assert len(search_text(retriever, "car", retriever.count)) == retriever.count


def test_hybrid_hits_are_invariant_to_corpus_order_option_order_and_top_k(write_file, open_passages):
    lines, options = create_lines(300), WORDS[5:9]
    files = [write_file("a.txt", "\n".join(lines[:100])), write_file("b.txt", "\n".join(lines[100:]))]
    expected = search_text(open_passages(*files), "w1x w2x", 20, options)
    actual = search_text(open_passages(*files[::-1]), "w1x w2x", 8, options[::-1])
    assert [hit.fact for hit in actual] == [hit.fact for hit in expected[:8]]
    assert [hit.score for hit in actual] == pytest.approx([hit.score for hit in expected[:8]], abs=1e-6)
    assert 0 < expected[-1].score < expected[0].score <= 1


@pytest.mark.parametrize(("count", "is_embedded"), [(4, True), (MAX_EMBEDDED_OPTION_COUNT + 1, False)])
def test_only_a_few_options_are_embedded(write_file, open_passages, embedder, count, is_embedded):
    search_text(open_passages(write_file("guide.md", GUIDE)), "Which of the following?", options=WORDS[:count])
    assert embedder.texts[-1].split() == ["Which", "?", *(WORDS[:count] if is_embedded else ())]


def test_edit_embeds_only_changed_lines(write_file, open_passages, embedder):
    open_passages(write_file("guide.md", GUIDE)).open_search()
    assert len(embedder.texts) == 4
    retriever = open_passages(write_file("guide.md", GUIDE.replace("soap", "towels")))
    assert search_text(retriever, "towels")[0].text.endswith("Bring towels.")
    assert embedder.texts[4:] == ["Site > Clinic Bring towels.", "towels"]


def test_vectors_of_another_model_are_not_reused(write_file, open_passages, embedder):
    corpus = write_file("guide.md", GUIDE)
    location = open_passages(corpus).open_search().vector_location
    embedder.fingerprint = "other"
    assert open_passages(corpus).open_search().vector_location != location
    assert embedder.texts[:4] == embedder.texts[4:]


def test_interrupted_embedding_resumes(write_file, open_passages, embedder, monkeypatch, caplog):
    monkeypatch.setattr(vector_cache, "TRANSACTION_SIZE", 10)
    lines, embedder.max_text_count = create_lines(50), 35
    corpus = write_file("facts.txt", "\n".join(lines))
    with pytest.raises(KeyboardInterrupt):
        open_passages(corpus).open_search()
    embedder.max_text_count = 51
    with caplog.at_level(logging.INFO, "absl"):
        assert search_text(open_passages(corpus), lines[42])[0].id == 42
    assert "Embedding 20 lines" in caplog.text


def test_deleted_vector_cache_is_refilled(write_file, open_passages, cache_directory):
    retriever = open_passages(write_file("guide.md", GUIDE))
    expected = search_text(retriever, "automobile")
    next(Path(cache_directory).glob("vectors/*/vectors.sqlite")).unlink()
    assert search_text(retriever, "automobile") == expected


@pytest.mark.parametrize("pattern", ["vectors/*/*.sqlite", "indexes/*/facts.sqlite", "indexes/*/vectors.faiss"])
def test_corrupt_cache_file_is_reported(write_file, open_passages, cache_directory, pattern):
    corpus = write_file("guide.md", GUIDE)
    open_passages(corpus).open_search()
    next(Path(cache_directory).glob(pattern)).write_bytes(b"corrupt" * 100)
    with pytest.raises(HeadhunterError, match=r"(?i)cannot be .* delete"):
        search_text(open_passages(corpus), "car")


def test_concurrent_searches_embed_the_corpus_once(write_file, open_passages, embedder):
    retriever = open_passages(write_file("guide.md", GUIDE))
    with ThreadPoolExecutor(4) as pool:
        assert {hits[0].text for hits in pool.map(search_text, [retriever] * 8, ["automobile"] * 8)} == {GARAGE}
    assert len(embedder.texts) == 4 + 8


@pytest.mark.parametrize(
    ("flags", "max_chars", "expected"),
    [
        ({}, 1000, "hybrid with fake"),
        ({}, 50, "bm25 (to embed more than 50 characters"),
        ({"retrieval": "dense"}, 50, "dense with fake"),
        ({"unit": "fact"}, 1000, "bm25"),
        ({"language": "german"}, 1000, "bm25 (for hybrid with --language=german"),
        ({"language": "german", "embedding_model": "fake"}, 50, "hybrid with fake"),
    ],
)
def test_method_is_selected_and_logged(
    write_file, open_passages, embedder, monkeypatch, caplog, flags, max_chars, expected
):
    monkeypatch.setattr(search_method, "MAX_DEFAULT_HYBRID_CHARS", max_chars)
    with caplog.at_level(logging.INFO, "absl"):
        method = open_passages(write_file("guide.md", GUIDE), **flags).open_search().method
    assert f"Retrieval: {expected}" in caplog.text
    assert (method, bool(embedder.texts)) == (expected.split()[0], method != "bm25")


@pytest.mark.parametrize(
    "flags", [{"retrieval": "bm25", "embedding_model": "fake"}, {"retrieval": "dense", "retrieved_file": "a.json"}]
)
def test_flag_without_effect_is_rejected(flags):
    with pytest.raises(HeadhunterError, match=r"no effect|cannot change"):
        CorpusSearchSettings(**flags)


def test_stored_index_supports_hybrid_facts(
    write_file, open_passages, embedder, retrieve_texts, run_directory, tmp_path
):
    open_passages(write_file("facts.txt", "soap is cheap\na car is fast"), unit="fact").save(run_directory)
    settings = CorpusSearchSettings(retrieval="hybrid", cache_dir=tmp_path / "other")
    search = search_method.SearchConfig(settings, embedder, None, settings.cache_directory)
    assert retrieve_texts(load_retriever(run_directory, settings), "automobile") == []
    assert retrieve_texts(load_retriever(run_directory, settings, search), "automobile", count=1) == ["a car is fast"]


def test_reranker_reorders_candidates_beyond_top_k(write_file, open_passages):
    def prefer_long_texts(queries, texts):
        assert queries == ["car"] * 3
        return [len(text) / 100 for text in texts]

    prefer_long_texts.name = "length"
    corpus = write_file("facts.txt", "car\ncar oil\ncar oil soap\nvery long line without the term")
    hits = search_text(open_passages(corpus, retrieval="bm25", rerank=prefer_long_texts), "car", 2)
    assert [(hit.text, hit.score) for hit in hits] == [("car oil soap", 0.12), ("car oil", 0.07)]
