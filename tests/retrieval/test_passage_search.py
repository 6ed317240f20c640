import itertools
import os
import random
import string

import pytest

from headhunter_tf.config.common import CorpusSettings
from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.retrieval.passage_search import (
    CONTEXT_TERM_WEIGHT,
    MAX_OPTION_TERMS,
    create_passage_query,
    search_passages,
    search_texts,
)
from headhunter_tf.retrieval.retriever import compute_text_hash

GUIDE = "# Studio\n\n## Kiln\n\nIt weighs 23 kg. It is hot.\n\n## Loom\n\nIt weighs 40 kg. It is loud.\n"
WORDS = [f"w{first}{second}q" for first, second in itertools.product(string.ascii_lowercase, repeat=2)]


def create_question(text, *options, **fields):
    return Question(text, tuple(map(Option, options)), **fields)


@pytest.fixture
def open_unit(cache_directory):
    return lambda unit, *corpus: open_retriever(CorpusSettings(corpus=corpus, cache_dir=cache_directory), unit)


def test_passage_keeps_lines_and_is_found_by_heading(write_file, open_unit, load_saved, run_directory):
    retriever = open_unit("passage", write_file("guide.md", GUIDE))
    retriever.save(run_directory)
    questions = [create_question("Is the loom quiet?", "yes", "no")]
    [[hit]] = search_passages(questions, retriever, 5)
    assert hit.text == "Studio > Loom\nIt weighs 40 kg.\nIt is loud."
    assert search_passages(questions, load_saved(run_directory), 5) == [[hit]]


@pytest.mark.parametrize("units", [("fact", "passage"), ("passage", "fact")])
@pytest.mark.parametrize("has_document", [False, True])
def test_units_share_index_only_without_documents(write_file, open_unit, cache_directory, units, has_document):
    corpus = [write_file("facts.txt", "milk is white\nsnow is cold\n"), write_file("guide.md", GUIDE)][
        : 1 + has_document
    ]
    retrievers = {unit: open_unit(unit, *corpus) for unit in units}
    assert (retrievers["fact"].location != retrievers["passage"].location) == has_document
    assert sum(entry.is_dir() for entry in os.scandir(f"{cache_directory}/indexes")) == 1 + has_document
    assert (retrievers["fact"].count, retrievers["passage"].count) == ((6, 4) if has_document else (2, 2))
    assert open_unit("passage", *corpus).location == retrievers["passage"].location


@pytest.mark.parametrize("option", ["True", "false.", "Yes", "None of the above", "All of these", "Both A and B"])
def test_generic_option_adds_no_terms(option):
    question = create_question("True or false: kilns glow.", option, "no smoke", context="Clay kilns")
    weights = dict(create_passage_query(question, Analyzer(), question.context).optional_terms)
    assert weights == {"kiln": 1.0, "glow": 1.0, "smoke": 1.0, "clay": CONTEXT_TERM_WEIGHT}


def test_truncated_query_is_invariant_to_option_order():
    options = [" ".join(WORDS[start : start + 10]) for start in range(0, 640, 10)]
    query = create_passage_query(create_question("", *options), Analyzer())
    assert len(query.optional_terms) == MAX_OPTION_TERMS
    assert {option.split()[0] for option in options} <= dict(query.optional_terms).keys()
    assert create_passage_query(create_question("", *reversed(options)), Analyzer()) == query


@pytest.mark.parametrize("order", ["ascending", "descending", "shuffled"])
def test_ties_are_ordered_by_text(write_file, open_unit, order):
    tied = [f"kiln {word} é{suffix}" for word in WORDS for suffix in "xyz"]
    lines = [*sorted(tied, reverse=order == "descending"), "kiln kiln", "loom"]
    if order == "shuffled":
        random.Random(0).shuffle(lines)
    retriever = open_unit("passage", write_file("facts.txt", "\n".join(lines)))
    for top_k in (1, 2, 7, 200):
        [hits] = search_passages([create_question("kiln?", "yes", "no")], retriever, top_k)
        assert [hit.text for hit in hits] == ["kiln kiln", *sorted(tied, key=compute_text_hash)][:top_k]
        assert [lines[hit.id] for hit in hits] == [hit.text for hit in hits]


def test_search_texts_matches_index(write_file, open_unit):
    rng = random.Random(0)
    lines = list(dict.fromkeys(" ".join(rng.choices(WORDS[:20], k=rng.randint(2, 9))) for _ in range(200)))
    retriever, passages = open_unit("passage", write_file("facts.txt", "\n".join(lines))), list(map(Fact, lines))
    for _ in range(20):
        question = create_question(*rng.sample(WORDS[:20], 3))
        [expected], actual = search_passages([question], retriever, 200), search_texts(question, passages, 200)
        assert {hit.id: hit.score for hit in actual} == pytest.approx({hit.id: hit.score for hit in expected}, rel=1e-5)
        assert [hit.score for hit in actual] == pytest.approx([hit.score for hit in expected], rel=1e-5)
    assert search_texts(create_question("loom?", "yes", "no"), passages, 9) == search_texts(question, [], 9) == []
