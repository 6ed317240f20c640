"""The serving signature of multiple choice, shared by the graph and its clients. No TensorFlow.

Every input is one string per question, so TF Serving can batch any two requests without padding:

    question  [B]  the context, if any, followed by the question
    options   [B]  one option per line
    facts     [B]  one line per option, with tab-separated facts; may be empty

Outputs are zero-padded to the largest option and fact counts in the server's batch:

    probabilities  [B, O]     float32
    fact_weights   [B, O, K]  float32
    prediction     [B]        int32; -1 for a rejected row
    truncated      [B]        int32; 1 if a text exceeded the model's token budget
    status         [B]        `ok`, or the reason for rejecting the row
"""

from collections.abc import Iterable, Sequence

from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.data.references import expand_option_references

OUTPUT_NAMES = ("probabilities", "fact_weights", "prediction", "status")
OPTION_SEPARATOR = "\n"
FACT_SEPARATOR = "\t"

_SEPARATORS_TO_SPACES = str.maketrans(OPTION_SEPARATOR + FACT_SEPARATOR, "  ")


def encode_inputs(questions: Sequence[Question]) -> dict[str, list[str]]:
    """Returns the inputs for a trained model, which needs references to other options expanded."""
    return encode_questions([expand_option_references(question) for question in questions])


def encode_questions(questions: Sequence[Question]) -> dict[str, list[str]]:
    """Returns the signature's inputs. Tabs and newlines in options and facts become spaces."""
    return {
        "question": [question.prompt for question in questions],
        "options": [_join_texts(OPTION_SEPARATOR, question.options) for question in questions],
        "facts": [
            OPTION_SEPARATOR.join(_join_texts(FACT_SEPARATOR, option.facts or ()) for option in question.options)
            for question in questions
        ],
    }


def _join_texts(separator: str, items: Iterable[Option | Fact]) -> str:
    return separator.join(item.text.translate(_SEPARATORS_TO_SPACES) for item in items)
