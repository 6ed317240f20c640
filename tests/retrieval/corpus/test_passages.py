import itertools
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.retrieval.corpus import outline, passages
from headhunter_tf.retrieval.corpus.blocks import Block, Kind, create_row
from headhunter_tf.retrieval.corpus.passages import MAX_PASSAGE_TOKENS, split_text
from headhunter_tf.retrieval.corpus.sentence_facts import iter_sentence_facts
from headhunter_tf.retrieval.corpus.sizes import estimate_tokens

SENTENCES = [f"The ferry on route {index} leaves the harbour before noon." for index in range(60)]


def test_short_blocks_merge_under_one_heading(read_passages):
    markdown = "# Gym\n\n## Pool\n\nIt is warm. Bring:\n\n1. A cap\n\n"
    markdown += "| Day | Opens |\n|-|-|\n| Mon | 7 |\n\n## Sauna\n\nIt is hot."
    assert read_passages("a.md", markdown) == [
        ("a.md:5", ["Gym > Pool", "It is warm.", "Bring:", "1. A cap", "Day: Mon; Opens: 7"]),
        ("a.md:15", ["Gym > Sauna", "It is hot."]),
    ]


def test_file_stem_is_default_title(read_passages):
    assert read_passages("price_list.md", "## Tea\n\nIt is free.")[0][1] == ["price list > Tea", "It is free."]


def test_paragraphs_of_170_words_stay_whole_and_separate(read_passages):
    first, second = SENTENCES[:17], SENTENCES[17:34]
    result = read_passages("a.md", " ".join(first) + "\n\n" + " ".join(second))
    assert result == [("a.md:1", ["a", *first]), ("a.md:3", ["a", *second])]


def test_long_paragraph_overlaps_by_one_sentence(read_passages):
    bodies = [lines[1:] for _, lines in read_passages("a.md", " ".join(SENTENCES))]
    assert len(bodies) > 2
    assert all(previous[-1] == following[0] for previous, following in itertools.pairwise(bodies))
    assert bodies[0] + [line for body in bodies[1:] for line in body[1:]] == SENTENCES


def test_split_table_repeats_lead_in_and_cites_its_first_row(read_passages):
    rows = "".join(f"| {index} | 12,345.67 |\n" for index in range(50))
    result = read_passages("a.md", f"Prices in euros:\n\n| Part | Price |\n|-|-|\n{rows}")
    assert len(result) > 1
    assert {lines[1] for _, lines in result} == {"Prices in euros:"}
    assert [row for _, lines in result for row in lines[2:]] == [
        f"Part: {index}; Price: 12,345.67" for index in range(50)
    ]
    assert result[1][0] == f"a.md:{5 + len(result[0][1]) - 2}"


def test_one_line_fact_is_its_own_passage_unless_overlong(read_passages):
    short_facts = [f"fact {index}" for index in range(5)]
    result = read_passages("a.jsonl", "\n".join(f'"{text}"' for text in [*short_facts, " ".join(SENTENCES)]))
    assert [lines for _, lines in result[:5]] == [[text] for text in short_facts]
    assert len(result) > 6
    assert result[-1] == ("a.jsonl:6", ["", *result[-1][1][1:-1], SENTENCES[-1]])


def test_split_text_has_empty_heading_line_and_one_source():
    assert [(fact.source, fact.text) for fact in split_text("Tea\tis hot. Ice is cold.", "context")] == [
        ("context", "\nTea is hot.\nIce is cold.")
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from(list(Kind)), st.sampled_from([1, 5, 40, 200]), st.integers(0, 3)), max_size=8)
)
def test_passages_fit_budget_and_lose_no_word(specs):
    words = (f"W{index}x" for index in itertools.count())
    blocks = []
    for kind, word_count, level in specs:
        text = " ".join(next(words) + "." * (index % 9 == level == 1) for index in range(word_count))
        blocks.append(create_row([], [next(words), text], 1) if kind is Kind.ROW else Block(kind, text, 1, level=level))

    def find_words(items):
        return {word for item in items for word in re.findall(r"W\d+x", item.text)}

    result = list(passages.iter_passages(outline.iter_segments(blocks, "a", "a")))
    assert find_words(result) == find_words(blocks)
    assert all(estimate_tokens(passage.text.split("\n", 1)[1]) <= MAX_PASSAGE_TOKENS for passage in result)
    facts = iter_sentence_facts(outline.iter_segments(blocks, "a", "a"))
    assert find_words(facts) >= find_words(block for block in blocks if block.kind not in (Kind.CODE, Kind.HEADING))
