import datetime
import io

import pptx
from hypothesis import given, settings
from hypothesis import strategies as st
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from headhunter_tf.retrieval.corpus.corpus import Corpus

BOUNDS = (0, 0, 900_000, 900_000)


def test_visible_slides_are_read_under_their_titles(read_passages):
    presentation = pptx.Presentation()
    cover, bullets, hidden, untitled = (
        presentation.slides.add_slide(presentation.slide_layouts[index]) for index in (0, 1, 1, 6)
    )
    cover.shapes.title.text, bullets.shapes.title.text, hidden.shapes.title.text = "Mill", "Banned", "Draft"
    hidden.element.set("show", "0")
    frame = bullets.placeholders[1].text_frame
    frame.text = "Pets\nDogs"
    frame.paragraphs[1].level = 1
    struck_run = frame.paragraphs[0].add_run()
    struck_run.text = " and prams"
    struck_run.font._element.set("strike", "sngStrike")
    bullets.notes_slide.notes_text_frame.text = "Guide dogs are exempt."
    table = untitled.shapes.add_table(2, 2, *BOUNDS).table
    for cell, text in zip(table.iter_cells(), ["Tour", "Guide", "Tower", "Hale"], strict=True):
        cell.text = text
    chart_data = CategoryChartData()
    chart_data.categories = ["May"]
    chart_data.add_series("Visitors", [120])
    untitled.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *BOUNDS, chart_data)
    untitled.shapes.add_group_shape().shapes.add_textbox(*BOUNDS).text = "Book early."
    presentation.save(content := io.BytesIO())
    assert read_passages("a.pptx", content.getvalue()) == [
        ("a.pptx:slide 2", ["Mill > Banned", "- Pets", "- Pets: Dogs", "Guide dogs are exempt."]),
        ("a.pptx:slide 4", ["Mill", "Tour: Tower; Guide: Hale", "May; Visitors: 120", "Book early."]),
    ]


def test_comparison_slide_keeps_each_list_under_its_label(read_texts):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[4])
    for placeholder, text in zip(slide.placeholders, ["Pets", "Allowed", "Cats", "Banned", "Dogs"], strict=True):
        placeholder.text = text
    presentation.save(content := io.BytesIO())
    assert read_texts("a.pptx", content.getvalue()) == ["Pets: Allowed: Cats", "Pets: Banned: Dogs"]


def test_chart_dates_are_not_serial_numbers(read_texts):
    presentation, chart_data = pptx.Presentation(), CategoryChartData()
    chart_data.categories = [datetime.date(2024, 5, 1)]
    chart_data.add_series("Visitors", [120])
    slide = presentation.slides.add_slide(presentation.slide_layouts[6])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, *BOUNDS, chart_data)
    presentation.save(content := io.BytesIO())
    assert read_texts("a.pptx", content.getvalue()) == ["2024-05-01; Visitors: 120"]


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.lists(st.integers(0, 10), min_size=1, max_size=3))
def test_every_placeholder_of_every_layout_is_read(tmp_path_factory, layout_indices):
    presentation, words = pptx.Presentation(), []
    for layout_index in layout_indices:
        slide = presentation.slides.add_slide(presentation.slide_layouts[layout_index])
        for shape in [*slide.placeholders, slide.shapes.add_textbox(*BOUNDS)]:
            words.append(f"W{len(words)}x")
            shape.text = words[-1]
    presentation.save(path := str(tmp_path_factory.mktemp("pptx") / "a.pptx"))
    output = " ".join(passage.text for passage in Corpus([path]).iter_passages())
    assert [word for word in words if word not in output] == []
