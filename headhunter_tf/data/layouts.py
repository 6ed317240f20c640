"""The table of question layouts: which columns hold which fields, and how their values are read.

Column patterns are regular expressions that must match a whole name after `column_mapping.normalize_name`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from headhunter_tf.data.answer_keys import AnswerFormat
from headhunter_tf.data.trivia_encodings import decode_trivia_text

Patterns = tuple[str, ...]  # in order of priority

ANSWER_FORMAT_BY_COLUMN: dict[str, AnswerFormat] = {
    "answerkey": "label",
    "answerletter": "label",
    "answerindex": "zero_based",
    "answernumber": "one_based",
    "answertext": "text",
}
_ANSWER_COLUMNS = ("answer", "correctanswer", "correctoption", "correctchoice", "rightanswer", "correct", "label")
_BOOLEAN_ANSWERS = {"true": "yes", "1": "yes", "false": "no", "0": "no"}
_COPA_QUESTIONS = {"cause": "What was the cause?", "effect": "What happened as a result?"}


@dataclass(frozen=True, eq=False)
class Layout:
    """A layout matches if the columns satisfy `required` and `allowed`, and include a question and its options."""

    name: str
    required: Patterns = ()  # each must match a column
    allowed: str = ".*"  # must match every column

    question: Patterns = ("question", "questionstem", "questiontext", "stem", "sent2", "prompt")
    context: Patterns = ("context", "sent1", "passage", "article", "premise")
    concept: Patterns = ("concept", "questionconcept")
    id: Patterns = ("id", "questionid", "qid")
    question_type: Patterns = ()
    answer: Patterns = (*ANSWER_FORMAT_BY_COLUMN, *_ANSWER_COLUMNS)
    # These can hold other data, so they are the answer only if their values identify options.
    tentative_answer: Patterns = (
        *("label", "correctanswers", "correct(?:answer|option)?(?:index|idx|letter)", "answeridx"),
        *("solution", "key", "ans", "gold(?:label|answer)?", "target"),
    )

    # The sources of options. Without `options` or `option_series`, they are ordered by hash or fixed.
    options: Patterns = ()  # one column with a list
    option_series: str = ""  # one column per option; the groups are the prefix and the letter or number
    distractors: str = ""  # columns with the incorrect options; `answer` is the text of the correct one
    scored_options: Patterns = ()  # one column that maps each option to 1 if it is correct, or else 0
    fixed_options: tuple[str, ...] = ()
    is_open: bool = False  # whether the questions have no options

    answer_format: AnswerFormat = "auto"
    requires_answer: bool = False
    prefers_letter: bool = False  # whether a letter is a label even if it is also the text of an option
    default_index_base: int | None = None  # applies if the file's numeric answers fit both 0 and 1
    question_values: Mapping[str, str] = field(default_factory=dict)  # replacements of lowercase values
    answer_values: Mapping[str, str] = field(default_factory=dict)
    distractor_separator: str | None = None
    decode_text: Callable[[str, Mapping[str, Any]], str] | None = None  # (text, record); for questions and distractors
    unsupported_types: tuple[str, ...] = ()  # the normalized values of `question_type` that have no options
    has_parallel_lists: bool = False  # `question`, `options` and `answer` are lists with one element per question
    placeholder_question: str | None = None  # if set, skips rows without content and those whose question matches
    has_label_file: bool = False  # whether `NAME-labels.lst`, with one answer per line, may replace `answer`


_OPTION_SERIES = r"(option|choice|ending|answer|)([a-z]{1,2}|[0-9]{1,4})(?:optional|required)?"
_TEMPLATE_OPTION_SERIES = r"(answer)([0-9])(?:optional|required|max[0-9]+characters)?"
_KAHOOT_QUESTION = "questionmax[0-9]+characters"
_DISTRACTORS = r"(?:distractor|(?:incorrect|wrong)(?:answer|option|choice)?)(?:[a-z]|\d{1,2})?(?:optional|required)?"

GENERIC_LAYOUT = Layout("generic", options=("options", "choices", "endings"), option_series=_OPTION_SERIES)

# The first match is used, so only a layout with distinctive `required` columns may precede GENERIC_LAYOUT.
LAYOUTS = (
    Layout(
        "Blooket, Kahoot",
        required=("questionnumber|timelimit.*", "answer1.*", "correctanswers.*"),
        question=("question(?:text)?", _KAHOOT_QUESTION),
        option_series=_TEMPLATE_OPTION_SERIES,
        answer=("correctanswers.*",),
        answer_format="one_based",
        placeholder_question="",
    ),
    Layout(
        "Quizizz",
        required=("option1", "correctanswer", "questiontype|timeinseconds|imagelink"),
        option_series=_OPTION_SERIES,
        answer_format="position",
        default_index_base=1,
        placeholder_question="textofthequestionrequired",
        question_type=("questiontype",),
        unsupported_types=("fillintheblank", "fillintheblanks", "openended", "draw"),
    ),
    Layout(
        "COPA",
        required=("premise", "choice1", "choice2", "label|idx"),
        option_series=_OPTION_SERIES,
        answer_format="position",
        default_index_base=0,
        question_values=_COPA_QUESTIONS,
    ),
    Layout("RACE on Hugging Face", required=("exampleid", "article"), options=("options",), prefers_letter=True),
    GENERIC_LAYOUT,  # including MMLU, AGIEval, CommonsenseQA, OpenBookQA, ARC and SWAG
    Layout(
        "Kahoot",
        question=(_KAHOOT_QUESTION,),
        option_series=_TEMPLATE_OPTION_SERIES,
        answer=("correctanswers?.*",),
        answer_format="one_based",
        placeholder_question="",
    ),
    Layout(
        "RACE",
        required=("article",),
        question=("questions",),
        options=("options",),
        answer=("answers",),
        answer_format="label",
        has_parallel_lists=True,
    ),
    Layout(
        "COPA as published",
        question=("asksfor",),
        context=("p",),
        option_series=r"(a)([12])",
        answer=("mostplausiblealternative",),
        answer_format="one_based",
        question_values=_COPA_QUESTIONS,
    ),
    Layout("MedMCQA", option_series="(op)([a-z])", answer=("cop",), answer_format="position"),
    Layout(
        "PIQA",
        question=("goal",),
        option_series=r"(sol)(\d)",
        answer_format="zero_based",
        has_label_file=True,
    ),
    Layout("HellaSwag", question=("ctx",), options=("endings",), answer_format="zero_based", has_label_file=True),
    Layout(
        "WinoGrande",
        required=("option1", "option2"),
        question=("sentence",),
        option_series=_OPTION_SERIES,
        answer_format="position",
        default_index_base=1,
        has_label_file=True,
    ),
    Layout("TruthfulQA MC1", scored_options=("mc1targets",)),
    Layout(
        "TruthfulQA",
        required=("bestanswer",),
        answer=("bestanswer",),
        distractors="incorrectanswers",
        distractor_separator=";",
    ),
    Layout("TruthfulQA binary", required=("bestanswer",), answer=("bestanswer",), distractors="bestincorrectanswer"),
    Layout(
        "Open Trivia DB", required=("correctanswer",), distractors="incorrectanswers", decode_text=decode_trivia_text
    ),
    Layout("SciQ", distractors=_DISTRACTORS),  # including GPQA and Gimkit
    Layout(
        "BoolQ",
        required=("answer|label|passage", "answer|label|title|idx"),
        allowed="question|passage|context|title|idx|id|index|unnamed0|answer|label|",
        fixed_options=("yes", "no"),
        answer_format="text",
        answer_values=_BOOLEAN_ANSWERS,
    ),
    # Unknown columns could be options, so here only an answer of true or false shows that they are not.
    Layout(
        "BoolQ with other columns",
        required=("passage", "answer|label"),
        fixed_options=("yes", "no"),
        answer_format="text",
        answer_values={"true": "yes", "false": "no"},
        requires_answer=True,
    ),
    # Any other column could hold misnamed options.
    Layout(
        "open questions",
        allowed="question(?:stem|text|id)?|stem|prompt|context|passage|article|q?id|idx|index|unnamed0|title|category|"
        "topic|subject|kind|type|difficulty|document|source|notes?|answertext|(?:correct|right)?answer|answers|",
        answer=("answertext", "(?:correct|right)?answer", "answers"),
        tentative_answer=(),
        is_open=True,
    ),
)
