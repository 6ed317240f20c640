import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.retrieval.corpus.passages import split_text

SENTENCES = [
    "Visitors to the old mill are welcome in summer, but they must never feed the geese by the pond.",
    "The tower holds no more than 12.",
    "Anyone else waits in the yard until Mr. Hale opens the gate for the next tour of the day.",
    "Tickets are sold in Rye.",
]


@pytest.mark.parametrize("width", range(30, 125, 7))
def test_wrapped_prose_is_joined_alone_and_in_directory(read_file, read_directory, width):
    text = textwrap.fill(" ".join(SENTENCES), width)
    assert [text for _, text in read_file("a.txt", text)] == SENTENCES
    assert read_directory({"a.txt": text}) == read_file("a.txt", text)


@pytest.mark.parametrize(
    "paragraphs", [[["Tea is hot.", "Ice is cold.", "Jam is red."]], [SENTENCES[:3], SENTENCES[3:]]]
)
def test_unwrapped_paragraphs_are_split_into_sentences(read_texts, paragraphs):
    text = "\n".join(map(" ".join, paragraphs))
    assert read_texts("a.txt", text) == [sentence for paragraph in paragraphs for sentence in paragraph]


def test_number_at_start_of_wrapped_line_is_not_a_list_marker(read_file):
    text = "The mill opens at nine. The tower holds no more than\n12. Anyone else waits in the yard."
    assert read_file("a.txt", text)[1:] == [("a.txt:1", SENTENCES[1]), ("a.txt:2", "Anyone else waits in the yard.")]


@pytest.mark.parametrize(
    "lines",
    [
        ["Tea is served hot.", "geese honk at the gate", "hens lay eggs in the barn", "Owls hunt at night"],
        ["geese honk at every visitor who comes near the gate", "hens lay brown eggs in the straw of the old red barn"],
        ["Tea is hot. It steams.", "Ice is cold. It melts.", "25. is a number"],
        ["Water boils when it is hot. It freezes. It flows.", "Iron melts in a forge. It rusts. It bends."],
        ["1. Fire is hot", "2. Snow is white", "3. Coal is black"],
        [
            "Mrs. Dalloway is a novel that Virginia Woolf wrote in London",
            "Mount Everest is the highest mountain above the sea level",
            "Prof. Higgins is a character in the famous play Pygmalion",
        ],
        [
            "Milk is kept cold in the fridge for up to one whole week.",
            "bread is baked in an oven at a high temperature for an hour",
            "cats sleep in warm places all day and hunt for mice at night.",
        ],
        ["Tea is hot", "", "Ice is cold", "", "Jam is sweet", "", "Salt is white."],
    ],
)
def test_fact_list_is_read_by_line_alone_and_in_directory(read_file, read_directory, lines):
    expected = [(f"a.txt:{number}", line) for number, line in enumerate(lines, 1) if line]
    assert read_file("a.txt", "\n".join(lines)) == read_directory({"a.txt": "\n".join(lines)}) == expected


def test_headings_and_lists_are_inferred(read_passages):
    text = "Mill Guide\n==========\n\n1. Rules\n\n"
    text += "Never bring:\n- dogs, even on a\n  lead\n- drums\n\nSHOP\nIt sells flour and oats."
    assert read_passages("a.txt", text) == [
        ("a.txt:6", ["Mill Guide > 1. Rules", "Never bring:", "- dogs, even on a lead", "- drums"]),
        ("a.txt:12", ["Mill Guide > SHOP", "It sells flour and oats."]),
    ]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["W", "w", "W.", "W:", "\n", "\n\n", "\n- ", "\n1. ", "\n===\n", "\n# ", "  "]), max_size=25
    )
)
def test_no_word_is_lost(parts):
    text = "".join(part.replace("W", f" W{index}x").replace("w", f" w{index}x") for index, part in enumerate(parts))
    output = " ".join(passage.text for passage in split_text(text, "a"))
    assert [word for word in text.split() if "x" in word and word not in output] == []


@pytest.mark.parametrize(
    "text",
    [
        "The gate is never\nopened at night.",
        "The mill opens at nine. The tower stays closed in winter\n- even to the staff who work there every day.",
        "The mill sells flour, oats, rye and\nSpelt from the farms of Rye, Ash and\nElm Green.",
    ],
)
def test_line_break_inside_sentence_is_removed(read_texts, text):
    assert read_texts("a.txt", text) == text.replace("\n", " ").replace(". ", ".\n").split("\n")
