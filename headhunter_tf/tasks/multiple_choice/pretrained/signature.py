"""How the pretrained reader uses the multiple-choice signature. No TensorFlow.

It reads the distinct `facts` of all options together, as passages. A passage may consist of lines that are joined by
U+2028: its headings, then one sentence, list item or table row per line. There are two more outputs:

    support        [B]  float32  the probability that the passages state the answer
    evidence_line  [B]  int32    the line to highlight in the highest-weighted passage; -1 without passages
"""

import dataclasses
from collections.abc import Sequence

from headhunter_tf.data.question import Fact, Option, Question, format_option_letter
from headhunter_tf.data.references import resolve_option_references
from headhunter_tf.tasks.multiple_choice import signature

OUTPUT_NAMES = (*signature.OUTPUT_NAMES, "support", "evidence_line")
SUPPORT_THRESHOLD = 0.5
LINE_SEPARATOR = "\u2028"
TABLE_ROW_PATTERN = r"[^;]+; [^:;]+: .+"
NEGATION_PATTERN = r"(?is).*(\b(not|never|except|cannot|least)\b|n['’]t\b).*"
ALL_OF_THE_ABOVE, NONE_OF_THE_ABOVE, OPTION_LIST_PREFIX = "all of the above", "none of the above", "options "
"""The forms of an option that refers to others, which the graph recognizes. The last precedes letters: `A, C`."""


def encode_inputs(questions: Sequence[Question], passages: Sequence[Sequence[Fact]]) -> dict[str, list[str]]:
    """Sends each question's `passages` as the facts of its first option. They include its `context`."""
    encoded = []
    for question, facts in zip(questions, passages, strict=True):
        first_option, *other_options = map(Option, _normalize_options(question))
        lines = (fact.text.replace(LINE_SEPARATOR, " ").replace("\n", LINE_SEPARATOR) for fact in facts)
        first_option = dataclasses.replace(first_option, facts=tuple(map(Fact, lines)))
        encoded.append(Question(question.text.strip() or question.prompt, (first_option, *other_options)))
    return signature.encode_questions(encoded)


def _normalize_options(question: Question) -> list[str]:
    texts, references = [option.text for option in question.options], resolve_option_references(question)
    for index, reference in references.items():
        refers_to_all = len(reference.indices) + len(references) == len(texts)
        if reference.conjunction == "and":
            letters = ", ".join(map(format_option_letter, sorted(reference.indices)))
            texts[index] = ALL_OF_THE_ABOVE if refers_to_all else OPTION_LIST_PREFIX + letters
        else:
            is_none = reference.conjunction == "nor" and refers_to_all
            texts[index] = NONE_OF_THE_ABOVE if is_none else reference.join_texts(question)
    return texts
