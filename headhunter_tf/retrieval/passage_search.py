"""Retrieves passages with one query per question, for a reader that sees all options at once."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence

from headhunter_tf.config.common import DEFAULT_LANGUAGE
from headhunter_tf.data.question import Fact, Question
from headhunter_tf.data.references import is_letter_reference
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever
from headhunter_tf.retrieval.queries import extract_phrase_terms, extract_question_terms
from headhunter_tf.retrieval.ranking import select_top_hits
from headhunter_tf.retrieval.retriever import Hit, Query

# A term that occurs in several of these parts has the highest of their weights.
QUESTION_TERM_WEIGHT = 1.0
OPTION_TERM_WEIGHT = 1.0
FULL_WEIGHT_OPTION_COUNT = 4
"""More options share the total weight of this many, so that they cannot outweigh the question."""
CONTEXT_TERM_WEIGHT = 0.3

MAX_EMBEDDED_OPTION_COUNT = 2 * FULL_WEIGHT_OPTION_COUNT
"""More options would dominate the query's embedding, so it is then that of the question alone."""

MAX_OPTION_TERMS = 512
"""For all options together. It keeps a query under Lucene's 1,024 clauses."""

# The parameters of tantivy and Lucene.
_BM25_K1, _BM25_B = 1.2, 0.75

# An option with only these words, such as "false" or "none of the above", says nothing about the topic.
_GENERIC_OPTION_WORDS = frozenset(
    "true false yes no correct incorrect not all none both neither any either of the is are "  # noqa: SIM905
    "above below these those them others answer answers option options choice choices".split()
)
_QUESTION_BOILERPLATE = re.compile(r"\b(?:true(?: or |/)false|yes(?: or |/)no|of the following)\b", re.IGNORECASE)


def search_passages(questions: Sequence[Question], retriever: CorpusRetriever, top_k: int) -> list[list[Hit]]:
    """Returns up to `top_k` hits per question. They do not depend on the order of the options or of the corpus."""
    queries = [create_passage_query(question, retriever.analyzer, question.context) for question in questions]
    results = retriever.search(queries, top_k)
    if top_k:
        retriever.match_monitor.record_matches(results)
    return results


def search_texts(
    question: Question, passages: Sequence[Fact], top_k: int, language: str = DEFAULT_LANGUAGE
) -> list[Hit]:
    """Like `search_passages`, without an index and without the terms of `question.context`.

    A hit's id is its index in `passages`. A passage that shares no term with the query is not returned.
    """
    analyzer = Analyzer(language)
    weights = create_passage_query(question, analyzer).optional_terms
    term_counts = [Counter(analyzer.extract_terms(passage.text)) for passage in passages]
    passage_counts = Counter(itertools.chain.from_iterable(term_counts))
    total_length = sum(counts.total() for counts in term_counts)
    idf_weights = [
        (term, weight * math.log((len(passages) + 1) / (passage_counts[term] + 0.5))) for term, weight in weights
    ]
    hits = []
    for index, counts in enumerate(term_counts):
        if matched := [(counts[term], weight) for term, weight in idf_weights if term in counts]:
            saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * counts.total() * len(passages) / total_length)
            score = math.fsum(weight * count * (_BM25_K1 + 1) / (count + saturation) for count, weight in matched)
            hits.append(Hit(index, score, passages[index]))
    return select_top_hits(hits, top_k)


def create_passage_query(question: Question, analyzer: Analyzer, context: str = "") -> Query:
    """Returns a disjunction of the terms of `context` and of the question's text, concept and options."""
    option_texts = sorted(option.text for option in question.options if not _is_generic_option(option.text))
    # Interleaved, so that truncation keeps the first terms of every option.
    interleaved = itertools.zip_longest(*(extract_phrase_terms(text, analyzer) for text in option_texts))
    option_terms = list(dict.fromkeys(filter(None, itertools.chain.from_iterable(interleaved))))[:MAX_OPTION_TERMS]
    question_text = _QUESTION_BOILERPLATE.sub(" ", question.text)
    weights: dict[str, float] = {}
    for terms, weight in [
        (extract_question_terms(question_text, analyzer), QUESTION_TERM_WEIGHT),
        (extract_phrase_terms(question.concept, analyzer), QUESTION_TERM_WEIGHT),
        (option_terms, OPTION_TERM_WEIGHT * min(1, FULL_WEIGHT_OPTION_COUNT / max(1, len(option_texts)))),
        (extract_question_terms(context, analyzer), CONTEXT_TERM_WEIGHT),
    ]:
        weights |= {term: max(weight, weights.get(term, 0.0)) for term in terms}
    embedded_options = option_texts if len(option_texts) <= MAX_EMBEDDED_OPTION_COUNT else []
    text = " ".join([question_text.strip(" :") or context, *embedded_options])
    return Query(text, optional_terms=tuple(sorted(weights.items())), is_disjunction=True, tie_order="text")


def _is_generic_option(text: str) -> bool:
    words = set(re.findall(r"\w+", text.casefold()))
    return (bool(words) and words <= _GENERIC_OPTION_WORDS) or is_letter_reference(text)
