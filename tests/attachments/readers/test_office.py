import io
import zipfile

import docx
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable
from tests.support.files import BLUE, RED, outline, read_here, saved, swatch


def word_with(paragraph_xml):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{paragraph_xml}</w:p>"))
    return saved(document)


def new_slide():
    deck = pptx.Presentation()
    return deck, deck.slides.add_slide(deck.slide_layouts[5])


def place(left, top):
    return Inches(left), Inches(top), Inches(2), Inches(1)


def fill(table):
    for number, text in enumerate(["Item", "Price", "Tea", "3"]):
        table.cell(*divmod(number, 2)).text = text


def test_word_gives_text_tables_and_pictures_in_order():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Museum"
    document.add_heading("Menu")
    document.add_picture(io.BytesIO(swatch(RED)))
    fill(document.add_table(2, 2))
    document.add_page_break()
    document.add_paragraph("Goodbye")
    assert outline(read_here(saved(document))) == [
        ["Museum\nMenu", RED, "Item | Price\nTea | 3"],
        ["Goodbye"],
    ]


def test_word_shows_what_a_reader_would_see():
    data = word_with(
        "<w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>"
        "<w:r><w:instrText>PAGE</w:instrText></w:r>"
        "<w:ins><w:r><w:t>new</w:t><w:tab/></w:r></w:ins>"
        "<w:hyperlink><w:r><w:t>link</w:t></w:r></w:hyperlink>"
    )
    assert outline(read_here(data)) == [["new\tlink"]]


def test_word_keeps_the_pages_that_word_laid_out():
    long = "word " * 1000
    data = word_with(f"<w:r><w:t>{long}</w:t><w:lastRenderedPageBreak/><w:t>end</w:t></w:r>")
    assert outline(read_here(data)) == [[long.strip()], ["end"]]


def test_a_slide_is_read_by_position_and_not_by_stacking():
    deck, slide = new_slide()
    fill(slide.shapes.add_table(2, 2, *place(1, 5)).table)
    slide.shapes.add_picture(io.BytesIO(swatch(BLUE)), *place(5, 1.9))
    slide.shapes.add_group_shape().shapes.add_textbox(*place(1, 2)).text = "Left"
    slide.shapes.title.text = "Menu"
    slide.notes_slide.notes_text_frame.text = "Smile"
    assert outline(read_here(saved(deck))) == [
        ["Menu\nLeft", BLUE, "Item | Price\nTea | 3\n\nSpeaker's notes: Smile"]
    ]


def test_a_chart_gives_its_figures():
    deck, slide = new_slide()
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Visitors", [12, 30])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *place(1, 2), figures)
    assert outline(read_here(saved(deck))) == [["[Chart]\nVisitors: May = 12, June = 30"]]


def test_what_was_cropped_away_stays_away():
    image = Image.new("RGB", (100, 100), RED)
    image.paste(BLUE, (70, 0, 100, 100))
    deck, slide = new_slide()
    slide.shapes.add_picture(io.BytesIO(saved(image, "PNG")), *place(1, 2)).crop_left = 0.7
    assert outline(read_here(saved(deck))) == [[BLUE]]


def test_a_broken_picture_does_not_lose_the_text():
    deck, slide = new_slide()
    slide.shapes.title.text = "Menu"
    slide.shapes.add_picture(io.BytesIO(swatch()[:-40]), *place(1, 2))
    assert outline(read_here(saved(deck))) == [["Menu\n[A picture that cannot be shown.]"]]


def test_a_zip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2_000_000)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(2_000_001))
    with pytest.raises(Unreadable, match="2 MB once unpacked"):
        read_here(file.getvalue())


def test_a_truncated_document_is_refused():
    with pytest.raises(Unreadable, match="truncated"):
        read_here(word_with("")[:-500])


def maths(name, **parts):
    inner = "".join(f"<m:{role}>{content}</m:{role}>" for role, content in parts.items())
    return f"<m:{name}>{inner}</m:{name}>"


def sign(text):
    return maths("r", t=text)


HALF = maths("f", num=sign(1), den=sign(2))


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (HALF, "1/2"),
        (sign(2) + HALF, "2 1/2"),
        (maths("f", num=sign("a+b"), den=sign("2c")), "(a+b)/(2c)"),
        (maths("rad", deg=sign(3), e=maths("sSup", e=sign("x"), sup=sign("k+1"))), "³√(x^(k+1))"),
        (maths("sSubSup", e=maths("d", e=sign("a-b")), sub=sign(1), sup=sign(2)), "(a-b)₁²"),
        (maths("nary", naryPr='<m:chr m:val="∑"/>', sup=sign("n"), e=sign("x")), "∑ⁿ x"),
    ],
)
def test_an_equation_keeps_its_meaning(markup, text):
    assert outline(read_here(word_with(f"<m:oMath>{markup}</m:oMath>"))) == [[text]]


def test_raised_and_lowered_text_stays_so():
    document, (deck, slide) = docx.Document(), new_slide()
    document.styles.add_style("Power", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    paragraph, line = document.add_paragraph(), slide.shapes.title.text_frame.paragraphs[0]
    for piece in "10|^3| m of H|_2|O on the 1|^st|, 2|^x".split("|"):
        text, height = piece.lstrip("^_"), {"^": 30000, "_": -25000}.get(piece[0], 0)
        run = paragraph.add_run(text, "Power" if text == "x" else None)
        if height and text != "x":
            setattr(run.font, "superscript" if height > 0 else "subscript", True)
        line.add_run().text = text
        line.runs[-1].font._element.set("baseline", str(height))
    for file in (document, deck):
        assert outline(read_here(saved(file))) == [["10³ m of H₂O on the 1st, 2^x"]]


def test_word_counts_its_lists():
    document = docx.Document()
    levels = [("upperRoman", 4, "%1."), ("lowerLetter", 1, "%1.%2)")]
    rules = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, (style, start, text) in enumerate(levels)
    )
    numbering = document.part.numbering_part.element
    numbering.insert(
        0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="70">{rules}</w:abstractNum>')
    )
    first, restarted = numbering.add_num(70), numbering.add_num(70)
    restarted.add_lvlOverride(0).add_startOverride(1)
    for style in ("List Number", "List Bullet", "List Number"):
        document.add_paragraph("Step", style)
    for numbered, level in [(first, n) for n in (0, 1, 1, 0, 1)] + [(restarted, 0)] * 2:
        place = document.add_paragraph("x").paragraph_format.element.get_or_add_pPr()
        place.get_or_add_numPr().get_or_add_ilvl().val = level
        place.numPr.get_or_add_numId().val = numbered.numId
    ((text,),) = outline(read_here(saved(document)))
    assert text.replace("\n", "|") == (
        "1. Step|- Step|2. Step|IV. x|IV.a) x|IV.b) x|V. x|V.a) x|I. x|II. x"
    )


def test_a_slide_counts_its_lists():
    deck, slide = new_slide()
    box = slide.shapes.add_textbox(*place(1, 2)).text_frame
    steps, parts = 'type="arabicPeriod" startAt="3"', 'type="alphaLcParenR"'
    lines = [("Mix", steps), ("well", parts), ("", steps), ("Bake", steps), ("Then", "")]
    for text, scheme in [*lines, ("Eat", steps)]:
        paragraph = box.add_paragraph()
        paragraph.text, paragraph.level = text, int(scheme == parts)
        if scheme:
            paragraph._pPr.append(parse_xml(f"<a:buAutoNum {nsdecls('a')} {scheme}/>"))
    assert outline(read_here(saved(deck))) == [["3. Mix\na) well\n\n4. Bake\nThen\n3. Eat"]]


def test_a_word_table_names_its_columns_on_every_page():
    document = docx.Document()
    fill(table := document.add_table(2, 2))
    table.cell(1, 0).paragraphs[0].paragraph_format.page_break_before = True
    assert outline(read_here(saved(document)))[1] == ["[Top row: Item | Price]\nTea | 3"]


def test_a_style_hides_text_unless_the_text_overrides_it():
    document = docx.Document()
    document.styles.add_style("Aside", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    document.styles.add_style("Answer", WD_STYLE_TYPE.PARAGRAPH).font.hidden = True
    document.add_paragraph("Question").add_run(" aside", "Aside")
    document.add_paragraph("answer", "Answer").add_run("Shown").font.hidden = False
    document.add_picture(io.BytesIO(swatch()))
    next(document.element.iter("{*}docPr")).set("hidden", "1")
    assert outline(read_here(saved(document))) == [["Question\nShown"]]


def test_hidden_slides_and_shapes_stay_hidden():
    deck, hidden = new_slide()
    hidden.shapes.title.text = "Salaries"
    hidden.element.set("show", "0")
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Welcome"
    box, group = slide.shapes.add_textbox(*place(1, 3)), slide.shapes.add_group_shape()
    box.text = group.shapes.add_textbox(*place(1, 5)).text = "Draft"
    for shape in (box, group):
        next(shape.element.iter("{*}cNvPr")).set("hidden", "1")
    assert outline(read_here(saved(deck))) == [[], ["Welcome"]]
