import pytest
from PIL import Image

from robot_controller.attachments.base import Unreadable
from robot_controller.content import estimate_tokens
from tests.support.files import (
    BLUE,
    RED,
    WHITE,
    colour_at,
    outline,
    pdf,
    pdf_image,
    pdf_text,
    read_here,
    saved,
)

ABOVE, BELOW = pdf_text("Above"), pdf_text("Below", y=300)
PHOTO = pdf_image(72, 400, 200, 200)
SCAN = pdf_image(0, 0, 612, 792)


def scan_with_red_top(**options):
    image = Image.new("RGB", (612, 792), BLUE)
    image.paste(RED, (0, 0, 612, 200))
    return saved(image, "JPEG", **options)


def test_pages_keep_their_numbers_even_if_blank():
    assert outline(read_here(pdf(ABOVE + BELOW, "", BELOW))) == [["Above\nBelow"], [], ["Below"]]


@pytest.mark.parametrize(
    ("figure", "colour"),
    [
        (PHOTO, RED),
        ("q 1 0 0 1 72 400 cm /X Do Q\n", RED),
        ("q 0 0 1 rg 72 400 200 200 re f Q\n", BLUE),
        ("q 0 0 1 rg 72 400 m 172 600 l 272 400 l f Q\n", BLUE),
    ],
    ids=["photo", "photo in a form", "bar", "triangle"],
)
def test_a_figure_stands_where_it_is_seen_and_not_where_it_is_drawn(figure, colour):
    data = pdf(figure + ABOVE + BELOW, form=pdf_image(0, 0, 200, 200))
    assert outline(read_here(data)) == [["Above", colour, "Below"]]


def test_a_figure_stays_in_its_column():
    right = pdf_text("Right top", 330) + pdf_text("Right end", 330, 300)
    data = pdf(ABOVE + BELOW + right + pdf_image(330, 400, 200, 200))
    assert outline(read_here(data)) == [["Above\nBelow\nRight top", RED, "Right end"]]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_figure_is_cut_exactly_from_a_turned_and_cropped_page(rotation):
    keys = f"/Rotate {rotation}/CropBox[40 100 600 780]"
    (page,) = read_here(pdf(ABOVE + pdf_image(72, 400, 200, 100), page_keys=keys)).pages
    (picture,) = (part for part in page.parts if not isinstance(part, str))
    assert (picture.width > picture.height) == (rotation in (0, 180))
    assert {colour_at(picture, x, y) for x in (0.05, 0.95) for y in (0.05, 0.95)} == {RED}


def test_rules_backgrounds_and_boxes_around_text_are_not_figures():
    marks = "q 0.9 g 0 0 612 792 re f 60 660 300 80 re f Q 72 500 m 500 500 l S\n"
    assert outline(read_here(pdf(marks + ABOVE))) == [["Above"]]


@pytest.mark.parametrize(
    ("content", "keys", "top"),
    [(SCAN, "", RED), (SCAN, "/Rotate 180", BLUE), (pdf_image(0, 792, 612, -792), "", BLUE)],
)
def test_a_scan_is_a_picture_of_the_page_as_viewed(content, keys, top):
    exif = Image.Exif()
    exif[0x0112] = 3
    (page,) = read_here(pdf(content, image=scan_with_red_top(exif=exif), page_keys=keys)).pages
    (picture,) = page.parts
    assert colour_at(picture, y=0.1) == top
    assert estimate_tokens([picture]) <= 2000


def test_a_black_and_white_scan_is_not_inverted():
    image = Image.new("1", (200, 300), 1)
    image.paste(0, (0, 0, 200, 60))
    ((picture,),) = (page.parts for page in read_here(saved(image, "PDF")).pages)
    assert (colour_at(picture, y=0.1), colour_at(picture)) == ((0, 0, 0), WHITE)


def test_a_scan_keeps_its_recognised_text():
    data = pdf(SCAN + "3 Tr " + ABOVE, image=scan_with_red_top())
    assert outline(read_here(data)) == [[BLUE, "Above"]]


def test_what_is_painted_over_on_a_scan_stays_hidden():
    data = pdf(SCAN + "1 g 200 300 200 200 re f", image=scan_with_red_top())
    assert outline(read_here(data)) == [[WHITE]]


def test_typed_annotations_are_read():
    note = "/Annots[<</Subtype/FreeText/F 4/Rect[0 0 612 792]/AP<</N 5 0 R>>>>]"
    assert outline(read_here(pdf(ABOVE, page_keys=note, form=BELOW))) == [["Above\nBelow"]]


def test_a_logo_on_every_page_is_kept_once():
    pages = outline(read_here(pdf(*[pdf_image(72, 730, 40, 40) + ABOVE] * 3)))
    assert pages == [[RED, "Above"], ["Above"], ["Above"]]


def test_refusals_name_the_cause():
    key = f"<{'ab' * 32}>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O{key}/U{key}>>/ID[{key}{key}]"
    for data, cause in [
        (pdf(ABOVE, BELOW)[:-300], "truncated"),
        (pdf(ABOVE, trailer=lock), "encrypted"),
        (pdf(*[""] * 501), "500 pages"),
        (b"%PDF-1.4\nnonsense\n%%EOF", "damaged"),
    ]:
        with pytest.raises(Unreadable, match=cause):
            read_here(data)


def field(name, value, x, y, width=120, kind="/FT/Tx"):
    return f"{kind}/T({name})/V{value}/Rect[{x} {y - 3} {x + width} {y + 11}]"


def tick_box(name, state, x, y):
    return field(name, state, x, y, 12, f"/FT/Btn/AS{state}/AP<</N<</Yes 5 0 R>>>>")


def test_a_forms_values_stand_beside_their_labels():
    labels = [
        ("Group:", 72, 700),
        ("Size: ________", 330, 700),
        ("Day of visit", 72, 670),
        ("Town", 72, 630),
        ("Country", 330, 630),
        ("Lunch", 90, 580),
        ("Tour", 190, 580),
        ("Remarks:", 72, 550),
        ("Code:", 330, 550),
    ]
    fields = [
        field("a", "(12)", 358, 700),
        field("b", "(Class 4B)", 150, 700),
        field("c", "(2)", 200, 670, kind="/FT/Ch/Ff 131072/Opt[[(1)(Monday)][(2)(Tuesday)]]"),
        field("d", "(Ume\\345)", 72, 614),
        field("e", "(Sweden)", 330, 614),
        tick_box("f", "/Off", 72, 580),
        tick_box("g", "/Yes", 172, 580),
        field("h", "()", 150, 550),
        field("i", "(secret)", 370, 550, kind="/FT/Tx/Ff 8192"),
        field("Office use", "(Paid)", 72, 100),
    ]
    data = pdf("".join(pdf_text(*label) for label in labels), fields=fields)
    ((text,),) = outline(read_here(data))
    assert text.splitlines() == [
        "Group: Class 4B Size: 12 ________",
        "Day of visit Tuesday",
        "Town Umeå Country Sweden",
        "☐ Lunch ☒ Tour",
        "Remarks: Code:",
        "Office use: Paid",
    ]
