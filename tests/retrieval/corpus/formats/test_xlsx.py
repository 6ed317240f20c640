import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.corpus import Corpus


def create_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def serialize_workbook(workbook):
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def test_rows_have_displayed_values_and_merged_cells(read_passages):
    workbook = create_workbook(
        [
            ["Summer"],
            [],
            ["Town", "Discount", "From"],
            ["Rye", 0.25, datetime.date(2024, 5, 1)],
            [None, 7, datetime.time(9, 30)],
        ]
    )
    sheet = workbook.active
    sheet.title, sheet["B4"].number_format = "Fares", "0%"
    sheet.merge_cells("A4:A5")
    hidden_sheet = workbook.create_sheet("Old")
    hidden_sheet["A1"], hidden_sheet.sheet_state = "Obsolete", "hidden"
    rows = ["Town: Rye; Discount: 25%; From: 2024-05-01", "Town: Rye; Discount: 7; From: 09:30"]
    assert read_passages("a.xlsx", serialize_workbook(workbook)) == [
        ("a.xlsx:Fares row 1", ["a > Fares", "Summer", *rows])
    ]


def test_second_table_on_sheet_has_its_own_header(read_texts):
    workbook = create_workbook(
        [["Item", "Price"], ["Tea", 2], [], ["Jam", 3], ["Oats", 4], [], ["Room", "Seats"], ["Loft", 9]]
    )
    facts = read_texts("a.xlsx", serialize_workbook(workbook))
    assert facts == ["Item: Tea; Price: 2", "Item: Jam; Price: 3", "Item: Oats; Price: 4", "Room: Loft; Seats: 9"]


def test_unevaluated_formula_is_reported(read_file):
    with pytest.raises(HeadhunterError, match=r"a.xlsx: row 2 of sheet 'Sheet' contains an unevaluated formula"):
        read_file("a.xlsx", serialize_workbook(create_workbook([["Item", "Price"], ["Tea", "=1+1"]])))


def test_first_of_a_column_of_facts_is_not_a_header(read_texts):
    facts = ["Milk is white", "ice is cold"]
    assert read_texts("a.xlsx", serialize_workbook(create_workbook([[fact] for fact in facts]))) == facts


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.lists(st.lists(st.none() | st.integers(0, 2), min_size=3, max_size=3), min_size=1, max_size=5), st.integers(0, 2)
)
def test_each_value_keeps_its_column(tmp_path_factory, value_rows, offset):
    names = ["Item", "Red", "Green", "Blue"]
    rows = [[f"Pen{index}", *values] for index, values in enumerate(value_rows)]
    workbook = create_workbook([[]] * offset + [[None] * offset + row for row in [names, *rows]])
    workbook.save(path := tmp_path_factory.mktemp("xlsx") / "a.xlsx")
    assert [fact.text for fact in Corpus([str(path)]).iter_facts()] == [
        "; ".join(f"{name}: {value}" for name, value in zip(names, row, strict=True) if value is not None)
        for row in rows
    ]
