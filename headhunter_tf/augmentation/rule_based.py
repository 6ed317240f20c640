"""Question generation for `--method=naive`: a question word followed by the answer's context words."""

import random
import re

from headhunter_tf.augmentation.answer_candidates import AnswerCandidate
from headhunter_tf.augmentation.passage_questions import GenerateFunction

_WORD_PATTERN = re.compile(r"\w+(?:[-'’.,]\w+)*%?")
_CONTEXT_WORDS = 7  # On each side of the answer.
_WORD_DROPOUT = 0.15
_MIN_WORDS = 3


def create_rule_based_generator(seed: int) -> GenerateFunction:
    rng = random.Random(f"naive {seed}")
    return lambda samples: [_generate_question(candidate, rng) for _, candidate in samples]


def _generate_question(candidate: AnswerCandidate, rng: random.Random) -> str:
    """Returns the question, or "" if fewer than `_MIN_WORDS` context words remain."""
    left = _WORD_PATTERN.findall(candidate.left_context)[-_CONTEXT_WORDS:]
    right = _WORD_PATTERN.findall(candidate.right_context)[:_CONTEXT_WORDS]
    if left and left[-1].lower() in ("a", "an", "the"):
        left.pop()
    # Swapping the contexts and dropping words keeps a reader from finding the answer as the only gap in copied text.
    words = [word for word in right + left if rng.random() >= _WORD_DROPOUT]
    return f"{candidate.question_word} {' '.join(words)}?" if len(words) >= _MIN_WORDS else ""
