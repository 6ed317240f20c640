import gzip

import pytest

from headhunter_tf.errors import HeadhunterError

MILK, ICE = "milk is white, mostly", 'ice is "cold"'
OMCS = (
    "id\ttext\tcreator_id\tcreated_on\tlanguage_id\tactivity_id\tscore\n"
    '1\t"milk is white\t7\t2006\ten\t1\t1\n'
    "2\tleite é branco\t7\t2006\tpt\t1\t1\n"
    "3\ta short line\n"
    "4\tice is cold\t7\t2006\ten\t1\t1\n"
    "(4 rows)\n"
)


@pytest.mark.parametrize(
    ("name", "content", "locations"),
    [
        ("f.txt", f"{MILK}\n\n{ICE}", (":1", ":3")),
        ("f.txt", f"\ufeff{MILK}\r\n {ICE}\t\r\n", (":1", ":2")),
        ("f.txt", f'"{MILK}"\n"ice is ""cold"""\n', (":1", ":2")),
        ("f.txt", f"term\tsentence\nmilk\t{MILK}\nice\t{ICE}", (":2", ":3")),
        ("f.txt", f"id;text\n1;{MILK}\n2;{ICE}", (":2", ":3")),
        ("f.csv", f"id;text;creator_id;language_id\n1;{MILK};7;en\n2;oi;7;pt\n3;{ICE};7;en", (":2", ":4")),
        ("f.txt.gz", gzip.compress(f"{MILK}\n{ICE}".encode(), mtime=0), (":1", ":2")),
        ("f.json", f'["{MILK}", "", "ice is \\"cold\\""]', ("[0]", "[2]")),
        ("f.jsonl", f'{{"id": 1, "Text": "{MILK}"}}\n{{"fact": "ice is \\"cold\\""}}', (":1", ":2")),
        ("f.csv", f'id,Fact ,score\n1,"{MILK}",3\n,,\n2,"ice is ""cold""",4', (":2", ":4")),
        ("f.CSV", f"My facts;;\n\nid;sentence;\n1;{MILK};\n2;{ICE};", (":4", ":5")),
        ("f.tsv", f"Facts\nid\ttext\n1\t{MILK}\n2\t{ICE}", (":3", ":4")),
        ("f.csv", f'text\n"{MILK}"\n{ICE}', (":2", ":3")),
        ("f.csv", f'"{MILK}"\n{ICE}', (":1", ":2")),
        ("f.tsv", f"text\tscore\n{MILK}\t1\n{ICE}\t2", (":2", ":3")),
    ],
)
def test_each_format_yields_facts_and_sources(read_file, name, content, locations):
    assert read_file(name, content) == [(name + locations[0], MILK), (name + locations[1], ICE)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("f.tsv", "AtLocation\tmilk\tfridge\nNotCapableOf\tice cream\tburn\nbornIn\tcalf\tspring"),
        ("f.txt", "/r/AtLocation\tmilk\tfridge\t2.0\n\n/r/NotCapableOf\tice_cream\tburn\t1\nBornIn\tcalf\tspring\t1"),
        ("f.csv", 'milk,atlocation,fridge\r\n"ice cream",NOT_CAPABLE_OF,burn\r\n,,\r\ncalf,born_in,spring'),
        (
            "f.csv",
            "Triples\nObject;Subject;Predicate\nfridge;milk;is found at\nburn;ice cream;cannot\nspring;calf;bornIn",
        ),
    ],
)
def test_triples_are_verbalized(read_file, name, content):
    facts = [text for _, text in read_file(name, content)]
    assert facts == ["milk is found at fridge", "ice cream cannot burn", "calf born in spring"]


def test_sentence_column_is_inferred_without_header(read_file):
    content = 'milk\tMilk is white.\t1.0\nices\t"Ice is cold.\t0.7'
    assert read_file("f.tsv", content) == [("f.tsv:1", "Milk is white."), ("f.tsv:2", '"Ice is cold.')]


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("IsA\tcat\tplant\t0\nIsA\t/c/en/cat/n\t/c/en/small_animal\t1", ["cat is a kind of small animal"]),
        ("source\trelation\ttarget\ncat\tHasA\ttail\nice\tMadeOf\twater", ["cat has tail", "ice is made of water"]),
        ("\tid\tstatement\n\tid1\tMilk is white.\n\tid2\tIce is cold.", ["Milk is white.", "Ice is cold."]),
    ],
)
def test_false_triples_unknown_headers_and_empty_columns_are_skipped(read_file, content, facts):
    assert [text for _, text in read_file("f.tsv", content)] == facts


@pytest.mark.parametrize("zero", ["0.000", " 0 ", "0,0", "0.00E+00", "FALSE"])
def test_false_triple_is_skipped_for_any_zero_format(read_file, zero):
    content = f"IsA\tcat\tplant\t{zero}\nIsA\tcat\tpet\t0.05\nHasA.\tcat\ttail\t10"
    assert [text for _, text in read_file("f.tsv", content)] == ["cat is a kind of pet", "cat has tail"]


@pytest.mark.parametrize("first_fact", ["Milk\u00a0is\u00a0white.", "牛奶是白色的"])
def test_first_fact_without_ascii_space_is_not_a_header(read_file, first_fact):
    facts = read_file("f.tsv", f"1\t{first_fact}\n2\tIce is cold.\n3\tFire is hot.")
    assert [source for source, _ in facts] == ["f.tsv:1", "f.tsv:2", "f.tsv:3"]


def test_quoted_tsv_cell_may_contain_tab(read_file):
    facts = read_file("f.tsv", '1\t"Milk is white.\tSo is snow."\n2\tIce is cold.\n3\tFire is hot.')
    assert facts[0] == ("f.tsv:1", "Milk is white. So is snow.")


@pytest.mark.parametrize(
    ("column", "true", "false"),
    [
        ("label", "true", "false"),
        ("Score", "0.9", "0"),
        ("is_valid", "yes", "No"),
        ("plausible", "1", "0"),
        ("gold_label", "T", "F"),
    ],
)
def test_false_triple_is_skipped_below_header(read_file, caplog, column, true, false):
    content = f"id,{column},head,relation,tail\n0,{true},owl,CapableOf,fly\n1,{false},owl,CapableOf,bark"
    assert read_file("f.csv", content) == [("f.csv:2", "owl can fly")]
    assert "skipped 1 rows" in caplog.text


def test_sentence_is_skipped_if_labelled_false_but_not_for_a_class_number(read_file):
    facts = read_file("f.csv", "sentence,label\nOwls bark.,FALSE\nOwls fly.,true\nOwls hoot.,0")
    assert [text for _, text in facts] == ["Owls fly.", "Owls hoot."]


@pytest.mark.parametrize(
    ("name", "content", "facts"),
    [
        ("f.csv", "item,price\ntea,2\njam,", ["item: tea; price: 2", "item: jam"]),
        (
            "f.csv",
            "Staff;\n\nname;role\nAda;chemist\nBo;cook",
            ["Staff: name: Ada; role: chemist", "Staff: name: Bo; role: cook"],
        ),
        ("f.csv", "sep=,\nitem,price\ntea,2\njam,3", ["item: tea; price: 2", "item: jam; price: 3"]),
        ("f.csv", "Owner,Ada Lee\nPhone,555 1234\nTown,Rye", ["Owner: Ada Lee", "Phone: 555 1234", "Town: Rye"]),
        ("f.tsv", "Town\t2023\t2024\nRye\t15\t18", ["Town: Rye; 2023: 15; 2024: 18"]),
        ("f.txt", "cow\tmilk\tdrink\ncold\tice\twater", ["cow; milk; drink", "cold; ice; water"]),
        ("f.txt", "A fern\thas no flowers.", ["A fern has no flowers."]),
    ],
)
def test_table_without_fact_column_is_read_by_row(read_file, name, content, facts):
    assert [text for _, text in read_file(name, content)] == facts


def test_omcs_dump_yields_english_sentences(read_file):
    assert read_file("omcs.txt", OMCS) == [("omcs.txt:2", '"milk is white'), ("omcs.txt:5", "ice is cold")]


def test_inner_quotes_are_kept(read_file):
    assert read_file("f.txt", '"hot" is not "cold"') == [("f.txt:1", '"hot" is not "cold"')]


def test_sentence_is_not_a_header(read_file):
    assert read_file("f.txt", "In short, fact") == [("f.txt:1", "In short, fact")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.txt", "", "f.txt: the corpus contains no facts"),
        ("f.json", "[]", "contains no facts"),
        ("f.csv", "id,text\n", "contains no facts"),
        ("f.txt", b"fine\ncaf\xe9", "f.txt:2: not UTF-8"),
        ("f.txt.gz", "not zipped", "cannot be read"),
        ("f.tsv", "cow\tgives\tmilk\nhen\tgives\teggs", "f.tsv:1: the table has several columns"),
        ("f.csv", "bread,2\nmilk,1", "f.csv:1: the table has several columns"),
        ("f.csv", "item,price\nbread, white,2", "f.csv:2: the row has more cells"),
        ("f.tsv", "Milk is white.\tIt is.\nIce is cold.\tIt is so.", "f.tsv:1: the table has several columns"),
        ("f.csv", "In short, milk is white.\nOf course, ice is cold.", "f.csv:1: the table has several columns"),
        ("f.tsv", "1\tIsA\tcat\tanimal\n2\tIsA\tice\twater", "several columns"),
        ("f.tsv", "Paris\tIt is the capital of France.", "several columns"),
        ("f.tsv", "IsA\tmilk\tdrink\nIsA\tice\t\nIsA\ttea\tdrink", "f.tsv:2: the row is missing a required cell"),
        ("f.csv", "text,fact\na,b", "any of text, fact"),
        ("f.csv", f"id,text\n1,{MILK}", "f.csv:2: the row has more cells"),
        ("f.csv", 'id,text\n1,"milk\n2,ice', "f.csv:2: a quotation mark"),
        ("f.json", '["a",\n["b"]]', "f.json:2: a fact must be a string"),
        ("f.json", '["\\ud800"]', "surrogate"),
        ("f.xls", "PK", "Save it as CSV"),
    ],
)
def test_invalid_file_reports_cause_and_location(read_file, name, content, message):
    with pytest.raises(HeadhunterError, match=message):
        read_file(name, content)
