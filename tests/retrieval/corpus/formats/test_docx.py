import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.retrieval.corpus.corpus import Corpus

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml"'
)


def create_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def create_paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{create_run(text)}</w:p>'


def create_row(texts, properties=""):
    cells = "".join(f"<w:tc>{create_paragraph(text)}</w:tc>" for text in texts)
    return f"<w:tr><w:trPr>{properties}</w:trPr>{cells}</w:tr>"


def create_docx(body, footnotes=""):
    styles = '<w:style w:type="paragraph" w:styleId="Title"><w:name w:val="Title"/></w:style>'
    styles += '<w:style w:type="paragraph" w:styleId="Nested"><w:name w:val="List Bullet 2"/></w:style>'
    styles += (
        '<w:style w:type="table" w:styleId="Banded"><w:name w:val="Banded"/><w:tblStylePr w:type="firstRow"/></w:style>'
    )
    numbering = (
        '<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>'
    )
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, xml in {
            "document": f"<w:body>{body}</w:body>",
            "footnotes": footnotes,
            "styles": styles,
            "numbering": numbering,
        }.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {NAMESPACES}>{xml}</w:{name}>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (f"<w:moveTo>{create_run('5')}</w:moveTo><w:moveFrom>{create_run('0')}</w:moveFrom>", "5"),
        (f"<w:dir>{create_run('5')}</w:dir>", "5"),
        (f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{create_run('Click')}</w:sdtContent></w:sdt>", ""),
        (f"<w:ins>{create_run(' or 3')}</w:ins>", " or 3"),
        ("<w:del><w:r><w:delText>0</w:delText></w:r></w:del>", ""),
        (f"<w:sdt><w:sdtContent>{create_run('5')}</w:sdtContent></w:sdt>", "5"),
        (f'<w:fldSimple w:instr="REF a">{create_run("5")}</w:fldSimple>', "5"),
        (create_run("8", '<w:vertAlign w:val="superscript"/>'), "^8"),
        (create_run("0", "<w:strike/>") + create_run("1", "<w:dstrike/>") + create_run("2", "<w:vanish/>"), ""),
        (create_run("5", '<w:vanish w:val="0"/>'), "5"),
    ],
)
def test_run_is_read_as_displayed(read_texts, xml, expected):
    content = create_docx(f"<w:p>{create_run('Take 2')}{xml}{create_run(' pins.')}</w:p>")
    assert read_texts("a.docx", content) == [f"Take 2{expected} pins."]


def test_text_box_and_footnote_are_read(read_file):
    box_content = create_paragraph("It is old.")
    box = f"<w:pict><v:shape><v:textbox><w:txbxContent>{box_content}</w:txbxContent></v:textbox></v:shape></w:pict>"
    body = f'<w:p>{create_run("It is hot.")}<w:r><w:footnoteReference w:id="1"/>{box}</w:r></w:p>'
    footnote = f'<w:footnote w:id="1">{create_paragraph("Tests ended in May.")}</w:footnote>'
    assert read_file("a.docx", create_docx(create_paragraph("Kiln", "Heading2") + body, footnote)) == [
        ("a.docx:paragraph 2", "Kiln: It is hot."),
        ("a.docx:paragraph 3", "Kiln: It is old."),
        ("a.docx:paragraph 4", "Notes: Tests ended in May."),
    ]


def test_table_keeps_equal_cells_and_counts_rows_as_paragraphs(read_passages):
    rows = [("Pet", "Purrs", "Flies"), ("dog", "no", "no")]
    table = "".join(map(create_row, rows))
    body = f"{create_paragraph('Pets', 'Title')}<w:p/><w:tbl>{table}</w:tbl>{create_paragraph('Care', 'Heading1')}"
    assert read_passages("a.docx", create_docx(body + create_paragraph("Feed them."))) == [
        ("a.docx:paragraph 3", ["Pets", "Pet: dog; Purrs: no; Flies: no"]),
        ("a.docx:paragraph 5", ["Pets > Care", "Feed them."]),
    ]


@pytest.mark.parametrize("has_fallback", [False, True])
def test_drawing_text_box_is_read_once(read_passages, has_fallback):
    content = f"<w:txbxContent>{create_paragraph('It is old.')}</w:txbxContent>"
    fallback = f"<mc:Fallback><w:pict><v:oval>{content}</v:oval></w:pict></mc:Fallback>" * has_fallback
    box = '<mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">'
    box += f"<mc:Choice><w:drawing>{content}</w:drawing></mc:Choice>{fallback}</mc:AlternateContent>"
    assert read_passages("a.docx", create_docx(f"<w:p><w:r>{box}</w:r></w:p>"))[0][1] == ["a", "It is old."]


def test_unchecked_checkbox_is_kept(read_texts):
    checkbox = '<c:checkbox xmlns:c="http://schemas.microsoft.com/office/word/2010/wordml"/>'
    control = f"<w:sdt><w:sdtPr>{checkbox}</w:sdtPr><w:sdtContent>{create_run('☐')}</w:sdtContent></w:sdt>"
    assert read_texts("a.docx", create_docx(f"<w:p>{create_run('Pets ')}{control}</w:p>")) == ["Pets ☐"]


def test_equation_is_marked_and_reported(read_texts, caplog):
    equation = '<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"/>'
    assert read_texts("a.docx", create_docx(f"<w:p>{create_run('Use ')}{equation}</w:p>")) == ["Use [equation]"]
    assert "a.docx: equations are not read" in caplog.text


def test_table_style_marks_header_and_offset_row_keeps_its_column(read_texts):
    properties = '<w:tblPr><w:tblStyle w:val="Banded"/><w:tblLook w:firstRow="1"/></w:tblPr>'
    rows = (
        create_row(["Name", "Role"]) + create_row(["Ada", "Cook"]) + create_row(["Host"], '<w:gridBefore w:val="1"/>')
    )
    facts = read_texts("a.docx", create_docx(f"<w:tbl>{properties}{rows}</w:tbl>"))
    assert facts == ["Name: Ada; Role: Cook", "Role: Host"]


def test_nested_list_style_keeps_parent_item(read_texts):
    numbering = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'
    body = f"<w:p><w:pPr>{numbering}</w:pPr>{create_run('Dogs')}</w:p>{create_paragraph('Poodles', 'Nested')}"
    assert read_texts("a.docx", create_docx(body)) == ["Dogs", "Dogs: Poodles"]


IS_VISIBLE_BY_WRAPPER = {
    "{}": True,
    "<w:ins>{}</w:ins>": True,
    "<w:sdt><w:sdtContent>{}</w:sdtContent></w:sdt>": True,
    "<w:fldSimple>{}</w:fldSimple>": True,
    "<w:del>{}</w:del>": False,
    "<w:moveFrom>{}</w:moveFrom>": False,
}


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.lists(st.sampled_from(list(IS_VISIBLE_BY_WRAPPER)), max_size=3), max_size=6))
def test_nested_revisions_yield_visible_words(tmp_path_factory, wrapper_lists):
    body, expected = create_run("Start"), ["Start"]
    for index, wrappers in enumerate(wrapper_lists):
        xml = create_run(f" w{index}")
        for wrapper in wrappers:
            xml = wrapper.format(xml)
        body += xml
        expected += [f"w{index}"] * all(map(IS_VISIBLE_BY_WRAPPER.get, wrappers))
    (path := tmp_path_factory.mktemp("docx") / "a.docx").write_bytes(create_docx(f"<w:p>{body}</w:p>"))
    assert [fact.text for fact in Corpus([str(path)]).iter_facts()] == [" ".join(expected)]
