"""Selects the passages that the pretrained reader reads for a question. No TensorFlow.

More text costs time, and irrelevant text misleads the model, so it reads only the best matches.
"""

import itertools
from collections.abc import Sequence

from headhunter_tf import limits
from headhunter_tf.data.question import Fact, Question
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.corpus.passages import split_text
from headhunter_tf.retrieval.corpus.sizes import estimate_tokens
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever
from headhunter_tf.retrieval.passage_search import search_passages, search_texts
from headhunter_tf.retrieval.queries import extract_question_terms
from headhunter_tf.retrieval.retriever import Hit
from headhunter_tf.tasks.multiple_choice.pretrained.sections import select_sections
from headhunter_tf.tasks.multiple_choice.pretrained.table_rows import select_table_rows

MAX_PASSAGES = 8
RETRIEVAL_TOKEN_BUDGET = 300
CONTEXT_TOKEN_BUDGET = 600
"""A longer `context` is searched like a document."""
_MIN_PRIORITY = 0.5
"""A hit's priority is its score as a fraction of the best hit's, plus its bonus, minus a cost for each token."""
_TOKEN_COST = 0.0018
_NEW_TERM_BONUS, _MAX_BONUS_TERMS = 0.15, 2
_ANALYZER = Analyzer("english")


def select_passages(questions: Sequence[Question], retriever: CorpusRetriever | None, top_k: int) -> list[list[Fact]]:
    """Returns each question's `context`, followed by its options' own facts or else the corpus's best passages."""
    hits = search_passages(questions, retriever, top_k) if retriever else [[] for _ in questions]
    selections = []
    for question, question_hits in zip(questions, hits, strict=True):
        if any(option.facts is not None for option in question.options):
            fact_lists = (option.facts or () for option in sorted(question.options, key=lambda option: option.text))
            facts = dict.fromkeys(filter(None, itertools.chain(*itertools.zip_longest(*fact_lists))))
            passages = list(facts)[:top_k]
        else:
            passages = select_table_rows(question, _select_hits(question, question_hits, RETRIEVAL_TOKEN_BUDGET))
        selections.append([*_select_context(question), *passages][: limits.MAX_FACTS])
    return selections


def _select_context(question: Question) -> list[Fact]:
    passages = split_text(question.context, "context") if question.text.strip() else []
    if estimate_tokens(question.context) <= CONTEXT_TOKEN_BUDGET:
        return passages
    selected = set(_select_hits(question, search_texts(question, passages, MAX_PASSAGES), CONTEXT_TOKEN_BUDGET))
    return list(dict.fromkeys(passage for passage in passages if passage in selected)) or passages[:1]


def _select_hits(question: Question, hits: Sequence[Hit], token_budget: int) -> list[Fact]:
    """Returns the best hit, and then greedily those that are close to it in score and fit in `token_budget`.

    A hit gets a bonus for question terms that no selected passage has, which finds the second of two related facts.
    """
    if not (hits := select_sections(question, hits)):
        return []
    relative_scores = {hit.fact: hit.score / hits[0].score for hit in hits[1:]}
    terms = {hit.fact: set(_ANALYZER.extract_terms(hit.text)) for hit in hits}
    token_counts = {hit.fact: estimate_tokens(select_table_rows(question, [hit.fact])[0].text) for hit in hits}
    passages = [hits[0].fact]
    missing_terms = set(extract_question_terms(question.text, _ANALYZER)) - terms[hits[0].fact]

    def compute_priority(passage: Fact) -> float:
        bonus = _NEW_TERM_BONUS * min(_MAX_BONUS_TERMS, len(missing_terms & terms[passage]))
        return relative_scores[passage] + bonus - _TOKEN_COST * token_counts[passage]

    while relative_scores and compute_priority(passage := max(relative_scores, key=compute_priority)) >= _MIN_PRIORITY:
        del relative_scores[passage]
        if (
            sum(estimate_tokens(each.text) for each in select_table_rows(question, [*passages, passage]))
            <= token_budget
        ):
            passages.append(passage)
            missing_terms -= terms[passage]
    return passages
