"""Example answers and helpers for the report, formatting and metrics tests."""

import csv
import io
from dataclasses import replace

from rich.console import Console

from headhunter_tf import Answer, Fact, Option, PassageAnswer, PassageQuestion, Question, Span
from headhunter_tf.reports.formatter import Provenance
from headhunter_tf.reports.tables import write_answers
from headhunter_tf.tasks.evidence import Evidence


def create_answer(probabilities, *, label=None, abstained=False, text="Which?", question_id="q", extra=None):
    """Returns an answer without facts."""
    options = tuple(Option(f"option {index}", ()) for index in range(len(probabilities)))
    prediction = None if abstained else probabilities.index(max(probabilities))
    question = Question(text, options, question_id, label, extra=tuple((extra or {}).items()))
    return Answer(question, prediction, tuple(probabilities), ((),) * len(options))


def create_answer_with_text(text):
    """Returns an answer with `text` in every field that holds user text."""
    option = Option(text, (Fact(text, text),))
    question = Question(text, (option, option), id=text, answer=0, context=text)
    return Answer(question, 0, (0.75, 0.25), ((1.0,), (1.0,)))


def create_passage_answer(passage, span_text, *, labels=None, confidence=0.9, abstained=False, question_id="q"):
    """Returns an answer whose best span is `span_text`. `labels` are substrings of `passage`, or None."""
    spans = None if labels is None else tuple(Span(label, passage.index(label)) for label in labels)
    question = PassageQuestion("What is produced?", passage, spans, question_id)
    return PassageAnswer(
        question, Span(span_text, passage.index(span_text)), confidence, abstained, False, not abstained
    )


MILK_ANSWER = Answer(
    Question(
        "Where is milk kept cold?",
        (
            Option("oven", (Fact("An oven is hot.", "facts.txt:1"),)),
            Option(
                "fridge",
                (
                    Fact("A fridge has a door.", "facts.txt:2"),
                    Fact("A fridge keeps milk cold.", "facts.txt:3"),
                    Fact("Magnets stick to a fridge.", "facts.txt:4"),
                ),
            ),
            Option("drawer", ()),
        ),
        id="milk",
        answer=1,
    ),
    prediction=1,
    probabilities=(0.15, 0.8, 0.05),
    weights=((1.0,), (0.25, 0.75, 0.0), ()),
)


def create_pretrained_answer(passages, sentence, *, question_id="q", **fields):
    """Returns an answer of a pretrained T5 that read `passages`. `sentence`, in the first of them, decided it."""
    options = (Option("hotels", ()), Option("fines", tuple(passages)))
    question = Question("Which expense is not reimbursed?", options, question_id, 1)
    weights = ((), tuple(0.5**index for index in range(len(passages))))
    answer = Answer(question, 1, (0.1, 0.9), weights, supported=False, provenance=Provenance("t5", ("docs",)))
    if passages:
        start = passages[0].text.rindex(sentence)
        evidence = Evidence(passages[0].text, passages[0].source, start, start + len(sentence))
        answer = replace(answer, supported=True, evidence=evidence)
    return replace(answer, **fields)


EXPENSE_ANSWER = create_pretrained_answer(
    [
        Fact("Travel > Expenses\nHotels 🏨 are paid.\nFines are not.\nKeep receipts.", "travel.md:5"),
        Fact("Travel > Booking\nBook hotels early.", "travel.md:9"),
    ],
    "Fines are not.",
    question_id="expense",
)
CLOSED_BOOK_ANSWER = create_pretrained_answer([], "", question_id="closed-book", provenance=Provenance("t5"))
FOUNDER_ANSWER = replace(
    create_passage_answer("History\nIt opened in 1990.\nAda Quill founded it.", "Ada Quill", labels=["Ada Quill"]),
    source="history.md:3",
    provenance=Provenance("reader", ("docs",)),
)
NOT_FOUND_ANSWER = PassageAnswer(
    PassageQuestion("Who sings?", id="sings"), Span("", 0), 0.0, True, provenance=Provenance("reader", ("docs",))
)


def render_answer(formatter, answer, encoding="utf-8", width=90, **console_options):
    """Returns the output of `formatter.print_answer`, without trailing whitespace on any line."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    formatter.print_answer(answer, Console(file=stream, width=width, **{"force_terminal": False, **console_options}))
    stream.seek(0)
    return "\n".join(line.rstrip() for line in stream)


def format_answers(formatter, answers, output_format):
    stream = io.StringIO()
    write_answers(answers, formatter, stream, output_format)
    return stream.getvalue()


def format_csv_rows(formatter, answers):
    """Returns the CSV output of `answers`, parsed into one dict per row."""
    return list(csv.DictReader(io.StringIO(format_answers(formatter, answers, "csv"), newline="")))
