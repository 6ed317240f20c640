from headhunter_tf import Fact
from headhunter_tf.tasks.multiple_choice.formatting import MultipleChoiceFormatter
from tests.reports.examples import create_answer_with_text, create_pretrained_answer, format_answers, render_answer

FORMATTER = MultipleChoiceFormatter()


def test_control_characters_and_markup_are_escaped():
    text = render_answer(
        FORMATTER,
        create_answer_with_text("\x1b[2J\x9b\u202e[/red]:cat:"),
        width=200,
        force_terminal=True,
        color_system=None,
    )
    assert text.count(r"\x1b[2J\x9b\u202e[/red]:cat:") == 9
    assert not set(text) & set("\x1b\x9b\u202e")


def test_narrow_terminal_wraps_without_truncation():
    text = render_answer(FORMATTER, create_answer_with_text("z" * 100), width=40)
    assert max(map(len, text.splitlines())) <= 40
    assert text.count("z") == 900


def test_ascii_stream_uses_ascii_characters():
    assert r"> ######################........  75.0% caf\xe9" in render_answer(
        FORMATTER, create_answer_with_text("café"), "ascii"
    )


def test_control_characters_and_markup_are_escaped_in_passages_and_ids():
    text = "\x1b[2J\x9b\u202e[/red]:cat:"
    passages = [Fact("\n".join([text] * 3), text), Fact("other", text)]
    output = format_answers(FORMATTER, [create_pretrained_answer(passages, text, question_id=text)], "text")
    assert output.count(r"\x1b[2J\x9b\u202e[/red]:cat:") == 6
    assert not set(output) & set("\x1b\x9b\u202e")


def test_every_wrapped_row_of_deciding_sentence_is_marked():
    sentence = "z" * 100
    text = render_answer(FORMATTER, create_pretrained_answer([Fact(f"Title\n> quote\n{sentence}")], sentence), width=40)
    assert max(map(len, text.splitlines())) <= 40
    assert "".join(line[4:] for line in text.splitlines() if line.startswith("  > ")) == sentence
