from headhunter_tf.retrieval.corpus.formats.grids import Cell, convert_grid


def convert_rows(*rows):
    cells = [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in rows]
    return [block.text for block in convert_grid(enumerate(cells, 1)) if block.text]


def test_merged_header_cell_does_not_consume_first_data_row():
    texts = convert_rows([Cell("Name", column_span=2), "Age"], ["Ann", "Lee", "30"], ["Bob", "Ray", "41"])
    assert texts == ["Name: Ann; Name: Lee; Age: 30", "Name: Bob; Name: Ray; Age: 41"]


def test_title_merged_over_two_rows_is_not_a_header():
    texts = convert_rows([Cell("Fares", column_span=3, row_span=2)], [], ["City", "Adult", "Child"], ["Oslo", "8", "4"])
    assert (texts[0], texts[-1]) == ("Fares", "City: Oslo; Adult: 8; Child: 4")
