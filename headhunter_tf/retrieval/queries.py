"""Builds the query for each option of a question."""

from headhunter_tf.config.common import ANY_MATCH, CONCEPT_MATCH
from headhunter_tf.data.question import Option, Question
from headhunter_tf.data.references import expand_option_references
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.bm25.tokens import is_word
from headhunter_tf.retrieval.retriever import Query

QUERY_VERSION = 2
"""Increment it whenever the same question and analyzer would produce different queries."""

QUESTION_WEIGHT_WITH_CONCEPT = 0.3

MAX_TERMS = 128
"""The limit for each of option, concept and question. It keeps a query under Lucene's 1,024 clauses."""


def create_option_queries(question: Question, query_mode: str, analyzer: Analyzer) -> list[Query]:
    """Returns one query per option. Its `text` is the question's prompt followed by the option."""
    prompt = question.prompt
    concept_terms = extract_phrase_terms(question.concept, analyzer) if query_mode == CONCEPT_MATCH else ()
    question_terms = extract_question_terms(prompt, analyzer)
    weights = dict.fromkeys(question_terms, QUESTION_WEIGHT_WITH_CONCEPT if concept_terms else 1.0)
    for term in concept_terms:
        weights[term] = weights.get(term, 0.0) + 1.0
    optional_terms = () if query_mode == ANY_MATCH else tuple(sorted(weights.items()))
    option_texts = tuple(option.text for option in question.options)
    queries = []
    for index, option in enumerate(expand_option_references(question).options):
        terms = extract_phrase_terms(option.text, analyzer)
        # Otherwise the question's terms can rank a fact about KT-40 first for the option KT-41.
        is_conjunction = len(terms) > 1 and not all(map(is_word, terms))
        if query_mode == ANY_MATCH:
            terms, is_conjunction = tuple(dict.fromkeys(terms + question_terms)), False
        query = Query(f"{prompt} {option.text}", terms, optional_terms, question.id, option_texts, index)
        queries.append(query._replace(is_conjunction=is_conjunction, tie_order="text"))
    return queries


def is_mentioned_in_facts(option: Option, analyzer: Analyzer) -> bool:
    """Returns whether one of `option.facts` contains all of the option's terms."""
    terms = set(extract_phrase_terms(option.text, analyzer))
    return any(terms.issubset(analyzer.extract_terms(fact.text)) for fact in option.facts or ())


def extract_phrase_terms(text: str, analyzer: Analyzer) -> tuple[str, ...]:
    """Removes stop words, unless `text` has no other terms."""
    return _limit_unique_terms(analyzer.extract_terms(text, "phrase") or analyzer.extract_terms(text))


def extract_question_terms(text: str, analyzer: Analyzer) -> tuple[str, ...]:
    # Reversed so that truncation keeps the end of a long prompt, where the question is.
    return _limit_unique_terms(analyzer.extract_terms(text, "question")[::-1])


def _limit_unique_terms(terms: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(terms))[:MAX_TERMS]
