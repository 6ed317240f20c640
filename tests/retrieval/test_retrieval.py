import itertools
import json
import math
import os
import random
import shutil
import string
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from headhunter_tf import limits
from headhunter_tf.config.common import ANY_MATCH, CONCEPT_MATCH, QUERY_MODES, CorpusSettings
from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.corpus_retriever import attach_facts, open_retriever
from headhunter_tf.retrieval.queries import MAX_TERMS, create_option_queries
from headhunter_tf.retrieval.retriever import Query, compute_text_hash
from headhunter_tf.storage import paths

FACTS = ["a fridge hums", "milk is kept in a fridge", "an oven is hot", "a fridge is cold"]


def compute_bm25_scores(facts, weights):
    """Lucene's formula, for words that stemming does not change."""
    documents = [fact.split() for fact in facts]
    average_length = sum(map(len, documents)) / len(documents)
    scores = [0.0] * len(facts)
    for word, weight in weights:
        document_frequency = sum(word in document for document in documents)
        idf = math.log(1 + (len(documents) - document_frequency + 0.5) / (document_frequency + 0.5))
        for index, document in enumerate(documents):
            frequency = document.count(word)
            scores[index] += (
                weight * idf * frequency / (frequency + 1.2 * (0.25 + 0.75 * len(document) / average_length))
            )
    return scores


@pytest.mark.parametrize(
    ("mode", "has_concept"), [(CONCEPT_MATCH, True), (CONCEPT_MATCH, False), (QUERY_MODES[1], True)]
)
def test_ranking_matches_reference_bm25(create_retriever, retrieve_texts, mode, has_concept):
    rng = random.Random(0)
    words = [f"w{letter}q" for letter in string.ascii_lowercase[:25]]
    samples = (rng.choices(words, range(1, 26), k=rng.randint(2, 9)) for _ in range(400))
    facts = list(dict.fromkeys(map(" ".join, samples)))
    retriever = create_retriever(facts)
    for _ in range(20):
        option, question_words, concept = rng.sample(words, 2), rng.sample(words, 4), rng.choice(words)
        weights = [(word, 1) for word in option]
        if has_concept and mode == CONCEPT_MATCH:
            weights += [(concept, 1), *((word, 0.3) for word in question_words)]
        else:
            weights += [(word, 1) for word in question_words]
        scores = dict(zip(facts, compute_bm25_scores(facts, weights), strict=True))
        matching = [fact for fact in facts if set(fact.split()) & set(option)]
        expected = sorted(matching, key=lambda fact: (-round(scores[fact], 9), compute_text_hash(fact)))[:8]
        fields = {"concept": concept} if has_concept else {}
        assert (
            retrieve_texts(retriever, " ".join(option), " ".join(question_words), count=8, mode=mode, **fields)
            == expected
        )


def test_hits_have_id_score_text_and_source(create_retriever):
    queries = [Query("cold fridge", ("fridg",), (("cold", 0.5),)), Query("drawer", ("drawer",))]
    hits, no_hits = create_retriever([FACTS[0], *FACTS]).search(queries, 2)
    # The duplicate line has no id, but counts in the line numbers.
    assert [(hit.id, hit.text, hit.source) for hit in hits] == [
        (3, FACTS[3], "facts.txt:5"),
        (0, FACTS[0], "facts.txt:1"),
    ]
    expected_scores = compute_bm25_scores(FACTS, [("fridge", 1), ("cold", 0.5)])
    # tantivy keeps BM25's constant factor k1 + 1, which Lucene omits.
    assert [hit.score for hit in hits] == pytest.approx([2.2 * expected_scores[3], 2.2 * expected_scores[0]])
    assert no_hits == []


def test_query_text_is_prompt_and_option():
    question = Question("Where is milk?", (Option("oven"), Option("fridge")), context="It is cold.")
    texts = [query.text for query in create_option_queries(question, CONCEPT_MATCH, Analyzer())]
    assert texts == ["It is cold. Where is milk? oven", "It is cold. Where is milk? fridge"]


@pytest.mark.parametrize("settings", [{"elasticsearch": "http://127.0.0.1:1"}, {"retrieved_file": ["dev.json"]}])
def test_open_retriever_without_corpus_returns_none_and_rejects_dependent_settings(settings):
    assert open_retriever(CorpusSettings()) is None
    with pytest.raises(HeadhunterError, match="need --corpus"):
        open_retriever(CorpusSettings(**settings))


def test_any_match_does_not_require_option_terms(create_retriever, retrieve_texts):
    retriever = create_retriever(["milk is cold", "a fridge keeps milk cold", "bees hum"])
    texts = retrieve_texts(retriever, "fridge", "Where is milk cold?", mode=ANY_MATCH)
    assert texts == ["a fridge keeps milk cold", "milk is cold"]


def test_fact_must_contain_an_option_term(create_retriever, retrieve_texts):
    retriever = create_retriever(FACTS)
    assert retrieve_texts(retriever, "oven", "Where is milk kept?", concept="milk") == ["an oven is hot"]
    assert retrieve_texts(retriever, "drawer", "Where is milk kept?") == []
    assert retrieve_texts(retriever, "???", "Where is milk kept?") == []


def test_matching_ignores_case_accents_and_inflection(create_retriever, retrieve_texts):
    assert retrieve_texts(create_retriever(["Cafe\u0301s serve tea", *FACTS]), "CAFE") == ["Cafés serve tea"]


@pytest.mark.parametrize("word", ["no", "not", "will"])
def test_option_with_only_stop_words_matches(create_retriever, retrieve_texts, word):
    assert retrieve_texts(create_retriever([f"one may say {word}", *FACTS]), word) == [f"one may say {word}"]


def test_stop_words_are_removed_when_other_terms_exist(create_retriever, retrieve_texts):
    assert retrieve_texts(create_retriever(FACTS), "in a oven") == ["an oven is hot"]


def test_query_syntax_is_not_interpreted(create_retriever, retrieve_texts):
    retriever = create_retriever(FACTS)
    assert retrieve_texts(retriever, '-fridge^9 AND ("', "text:milk* NOT [", count=1) == ["milk is kept in a fridge"]


def test_long_prompt_is_truncated_from_the_start():
    passage = " ".join(f"w{number}" for number in range(5_000))
    [query] = create_option_queries(
        Question("Where is milk?", (Option(passage[:9_000]),), context=passage), CONCEPT_MATCH, Analyzer()
    )
    assert len(query.required_terms) == len(query.optional_terms) == MAX_TERMS
    assert ("milk", 1.0) in query.optional_terms


def test_duplicate_fact_is_indexed_once_with_first_source(create_retriever):
    retriever = create_retriever(["", "milk is white", "milk  is white "])
    [question] = attach_facts([Question("", (Option("milk"),))], retriever, 5, CONCEPT_MATCH)
    assert retriever.count == 1
    assert question.options[0].facts == (Fact("milk is white", "facts.txt:2"),)


def test_existing_facts_are_kept_and_truncated(create_retriever):
    existing = (Fact("first"), Fact("second"))
    question = Question("", (Option("fridge", existing), Option("oven"), Option("fridge", ())))
    [result] = attach_facts([question], create_retriever(FACTS), 1, CONCEPT_MATCH)
    assert [option.facts for option in result.options] == [existing[:1], (Fact(FACTS[2], "facts.txt:3"),), ()]


def test_missing_corpus_requires_zero_fact_count(retrieve_texts):
    assert retrieve_texts(None, "oven", count=0) == []
    with pytest.raises(HeadhunterError, match="--corpus"):
        retrieve_texts(None, "oven")


def test_invalid_query_mode_and_fact_count_are_rejected(retrieve_texts):
    with pytest.raises(HeadhunterError, match="Did you mean wholeQA-Match"):
        retrieve_texts(None, "oven", mode="wholeqa-match")
    with pytest.raises(HeadhunterError, match=f"0 to {limits.MAX_FACTS}"):
        retrieve_texts(None, "oven", count=limits.MAX_FACTS + 1)


def test_attach_facts_is_lazy_ordered_and_thread_safe(create_retriever):
    retriever = create_retriever(FACTS)

    def retrieve_top_facts(_):
        infinite_questions = (Question("", (Option(word),)) for word in itertools.cycle(["oven", "milk", "cold"]))
        questions = itertools.islice(attach_facts(infinite_questions, retriever, 1, CONCEPT_MATCH), 300)
        return [question.options[0].facts[0].text for question in questions]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(retrieve_top_facts, range(3))) == [[FACTS[2], FACTS[1], FACTS[3]] * 100] * 3


def test_fingerprint_depends_on_content_and_name_but_not_directory(write_file, open_corpus):
    def open_file(name, content):
        return open_corpus(write_file(name, content))

    first = open_file("a/facts.txt", "milk")
    files = os.listdir(first.location)
    moved = open_file("b/facts.txt", "milk")
    assert (moved.fingerprint, os.listdir(moved.location)) == (first.fingerprint, files)
    assert open_file("a/facts.txt", "silk").fingerprint != first.fingerprint
    assert open_file("a/other.txt", "milk").fingerprint != first.fingerprint


def test_concurrent_processes_build_one_index_without_optional_imports(write_file, cache_directory):
    script = (
        "import sys; from headhunter_tf.retrieval.corpus_retriever import open_retriever;"
        "from headhunter_tf.config.common import CorpusSettings;"
        "count = open_retriever(CorpusSettings(corpus=[sys.argv[1]], cache_dir=sys.argv[2])).count;"
        "print(count, *{'tensorflow', 'elasticsearch', 'pypdf', 'markdown_it'} & set(sys.modules))"
    )
    command = [
        sys.executable,
        "-c",
        script,
        write_file("facts.txt", "\n".join(map(str, range(20_000)))),
        cache_directory,
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == [b"20000\n"] * 2
    assert sum(entry.is_dir() for entry in os.scandir(f"{cache_directory}/indexes")) == 1


def test_build_removes_temporary_directory_of_killed_process(create_retriever):
    location = create_retriever(FACTS).location
    os.rename(location, f"{location}.0123.partial")
    assert create_retriever(FACTS).count == len(FACTS)
    assert not os.path.exists(f"{location}.0123.partial")


def test_failed_build_leaves_no_index(create_retriever, cache_directory):
    with pytest.raises(HeadhunterError, match=r"facts\.txt:5: the fact has"):
        create_retriever([*FACTS, "x" * 10_001])
    assert not any(entry.is_dir() for entry in os.scandir(f"{cache_directory}/indexes"))


@pytest.mark.parametrize("storage", ["moved", "read-only", "remote"])
def test_saved_index_loads_without_corpus_and_cache(
    create_retriever, retrieve_texts, load_saved, tmp_path, cache_directory, monkeypatch, storage
):
    retriever = create_retriever(FACTS)
    expected = retrieve_texts(retriever, "fridge", "milk")
    directory = f"memory://{uuid.uuid4().hex}" if storage == "remote" else str(tmp_path / "run")
    retriever.save(directory)
    shutil.rmtree(cache_directory)
    os.remove(tmp_path / "facts.txt")
    if storage == "moved":
        directory = shutil.move(directory, f"{directory}-moved")
    if storage == "read-only":  # permissions do not apply to root
        monkeypatch.setattr(os, "access", lambda path, mode: not str(path).startswith(directory))
    loaded = load_saved(directory)
    assert retrieve_texts(loaded, "fridge", "milk") == expected
    assert (loaded.fingerprint, loaded.count) == (retriever.fingerprint, 4)
    assert loaded.location.startswith(cache_directory) == (storage != "moved")


def test_save_is_idempotent_and_replaces_another_corpus(create_retriever, load_saved, run_directory):
    create_retriever(FACTS).save(run_directory)
    modification_time = os.stat(f"{run_directory}/knowledge.json").st_mtime_ns
    load_saved(run_directory).save(run_directory)
    assert os.stat(f"{run_directory}/knowledge.json").st_mtime_ns == modification_time
    create_retriever(["one fact"]).save(run_directory)
    assert load_saved(run_directory).count == 1


def test_newer_or_missing_manifest_is_rejected(create_retriever, load_saved, run_directory):
    create_retriever(FACTS).save(run_directory)
    paths.write_json(f"{run_directory}/knowledge.json", {"format": 99})
    with pytest.raises(HeadhunterError, match="Upgrade"):
        load_saved(run_directory)
    os.remove(f"{run_directory}/knowledge.json")
    with pytest.raises(HeadhunterError, match="no stored index"):
        load_saved(run_directory)


@pytest.fixture
def create_precomputed(write_file, open_corpus):
    def create_precomputed(indices):
        retrieved_file = write_file("dev.json", json.dumps({"q1": {"endings": [{"ending": "oven", "cs": indices}]}}))
        corpus = write_file("omcs.json", json.dumps(["", FACTS[0], *FACTS]))
        return open_corpus(corpus, retrieved_file=[retrieved_file])

    return create_precomputed


def test_precomputed_results_take_precedence_over_index(create_precomputed, retrieve_texts, cache_directory):
    retriever = create_precomputed(["5", 0, 1, 2, 3])
    assert retrieve_texts(retriever, "oven", id="q1") == [FACTS[3], FACTS[0], FACTS[1]]
    assert retrieve_texts(retriever, "oven", id="q1", count=1) == [FACTS[3]]
    assert not os.path.exists(cache_directory)
    assert retrieve_texts(retriever, "oven", id="q2") == [FACTS[2]]
    assert retriever.fingerprint != create_precomputed([1]).fingerprint


def test_search_merges_precomputed_and_index_hits_in_query_order(create_precomputed, load_saved, run_directory):
    retriever = create_precomputed([5, 0, 1, 2])
    retriever.save(run_directory)
    questions = [Question("", (Option("oven"),), id=question_id) for question_id in ("q2", "q1", "")]
    queries = [query for question in questions for query in create_option_queries(question, CONCEPT_MATCH, Analyzer())]
    first, second, third = results = retriever.search(queries, 5)
    assert [hit.text for hit in first] == [hit.text for hit in third] == [FACTS[2]]
    assert [(hit.id, hit.score, hit.source) for hit in second] == [(5, 1.0, "omcs.json[5]"), (1, 0.5, "omcs.json[1]")]
    assert load_saved(run_directory).search(queries, 5) == results


def test_precomputed_results_are_saved_with_index(
    create_precomputed, retrieve_texts, load_saved, run_directory, cache_directory
):
    create_precomputed([5]).save(run_directory)
    shutil.rmtree(cache_directory)
    loaded = load_saved(run_directory)
    assert (retrieve_texts(loaded, "oven", id="q1"), retrieve_texts(loaded, "oven")) == ([FACTS[3]], [FACTS[2]])


def test_precomputed_results_for_other_options_are_rejected(create_precomputed, retrieve_texts):
    with pytest.raises(HeadhunterError, match=r"q1 has the options \['fridge'\]"):
        retrieve_texts(create_precomputed([1]), "fridge", id="q1")


@pytest.mark.parametrize("indices", [[6], [-1], [1.5], [True], "12", None])
def test_invalid_sentence_indices_are_rejected(create_precomputed, indices):
    with pytest.raises(HeadhunterError, match=r"dev\.json: question q1"):
        create_precomputed(indices)
