from headhunter_tf.retrieval.corpus.sentence_facts import MAX_ROW_TOKENS, MAX_SENTENCE_TOKENS
from headhunter_tf.retrieval.corpus.sizes import estimate_tokens


def test_sentence_carries_nearest_heading_unless_it_contains_it(read_texts):
    facts = read_texts("a.md", "# Gym\n\nTowels are free.\n\n## Rooms\n\n### Sauna\n\nIt seats 14. The sauna is hot.")
    assert facts == ["Towels are free.", "Sauna: It seats 14.", "The sauna is hot."]


def test_title_replaces_missing_subject(read_texts):
    assert read_texts("a.md", "# Loom\n\nIt weighs 23 kg.") == ["Loom: It weighs 23 kg."]


def test_item_carries_heading_lead_in_and_parent(read_texts):
    facts = read_texts("a.md", "## Costs\n\nKeep receipts. We never refund:\n\n- Fines\n- Drinks\n  - Wine")
    assert facts[1:] == [f"Costs: We never refund: {item}" for item in ("Fines", "Drinks", "Drinks: Wine")]


def test_unrelated_last_sentence_is_not_a_lead_in(read_texts):
    assert read_texts("a.md", "Tea is hot. Ice is cold.\n\n- Jam") == ["Tea is hot.", "Ice is cold.", "Jam"]


def test_heading_without_content_is_a_fact(read_texts):
    assert read_texts("a.md", "## Closed Sundays\n\n## Open Mondays") == ["Closed Sundays", "Open Mondays"]


def test_overlong_sentence_is_split_without_loss(read_texts):
    sentence = " ".join(f"w{index}" for index in range(3_000))
    facts = read_texts("a.md", sentence)
    assert " ".join(facts) == sentence
    assert max(map(estimate_tokens, facts)) <= MAX_SENTENCE_TOKENS


def test_wide_row_repeats_its_first_cell(read_texts):
    names, values = ",".join(f"c{index}" for index in range(40)), ",".join(map(str, range(40)))
    facts = read_texts("a.csv", f"town,{names}\nRye,{values}")
    assert len(facts) > 1
    assert all(text.startswith("town: Rye; ") and estimate_tokens(text) <= MAX_ROW_TOKENS for text in facts)
    assert [cell for text in facts for cell in text.split("; ")[1:]] == [f"c{index}: {index}" for index in range(40)]
