"""Prints a multiple-choice answer to a terminal."""

from headhunter_tf.reports.terminal import Segment, TerminalWriter
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.support import get_supporting_evidence, is_closed_book, list_passages

_MAX_BEST_OPTION_FACTS, _MAX_OTHER_OPTION_FACTS = 7, 2


def print_answer(answer: Answer, terminal: TerminalWriter) -> None:
    question, escape_text = answer.question, terminal.escape_text
    has_passages = answer.supported is not None
    # A pretrained T5 searches `context` like a document, so only the deciding passage of it is printed.
    if question.context and not (has_passages and question.text.strip()):
        terminal.print_line((escape_text(question.context), "dim"))
    terminal.print_line((escape_text(question.text), "bold"), "\n")
    if has_passages:
        _print_options_and_passages(answer, terminal)
    else:
        _print_options_with_facts(answer, terminal)
    if answer.truncated:
        terminal.print_truncation("the question, an option or the evidence")
    best_text = escape_text(question.options[answer.best_option_index].text)
    if answer.supported is False:
        prefix: Segment = ("Abstained. ", "bold yellow") if answer.prediction is None else ""
        terminal.print_line(prefix, "Best guess: ", (best_text, "bold"))
    elif answer.prediction is None:
        terminal.print_abstention("option", best_text, answer.confidence)
    else:
        terminal.print_line("Answer: ", (best_text, "bold green"))


def _print_options_with_facts(answer: Answer, terminal: TerminalWriter) -> None:
    escape_text = terminal.escape_text
    for index, option in enumerate(answer.question.options):
        terminal.print_bar(escape_text(option.text), answer.probabilities[index], index == answer.prediction)
        facts = answer.rank_facts(index)
        max_facts = _MAX_BEST_OPTION_FACTS if index == answer.best_option_index else _MAX_OTHER_OPTION_FACTS
        rows: list[tuple[list[Segment], list[Segment]]] = []
        for fact, weight, effect in facts[:max_facts]:
            scores = "-" if weight is None else f"{weight:.2f}"
            scores += "" if effect is None else f" effect {effect:+.2f}"
            rows.append(([(scores, "cyan")], [escape_text(fact.text), *terminal.format_source(fact.source)]))
        if len(facts) > max_facts:
            rows.append(([], [(f"and {len(facts) - max_facts} more", "dim")]))
        terminal.print_rows(rows, indent=4)
        terminal.print_line()


def _print_options_and_passages(answer: Answer, terminal: TerminalWriter) -> None:
    if is_closed_book(answer):
        terminal.print_line(
            ("There is no corpus or context, so this is a guess without evidence.", "bold yellow"), "\n"
        )
    elif not answer.supported:
        terminal.print_line(("The answer was not found in the corpus.", "bold yellow"), "\n")
    for index, option in enumerate(answer.question.options):
        is_selected = bool(answer.supported) and index == answer.prediction
        terminal.print_bar(terminal.escape_text(option.text), answer.probabilities[index], is_selected)
    terminal.print_line()
    passages = list_passages(answer)
    if evidence := get_supporting_evidence(answer):
        terminal.print_evidence(evidence.text, evidence.source, evidence.start, evidence.end)
        passages = [each for each in passages if (each.text, each.source) != (evidence.text, evidence.source)]
    if sources := ", ".join(dict.fromkeys(passage.source or "the input" for passage in passages)):
        label = "Also read" if evidence else "Passages read"
        terminal.print_line((f"{label}: {terminal.escape_text(sources)}", "dim"))
    if evidence or sources:
        terminal.print_line()
