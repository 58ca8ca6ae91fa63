"""Makes files to attach, and looks at what was read from them."""

import io
import zlib

from PIL import Image

from robot_controller.attachments.conversion import read_document
from robot_controller.attachments.loader import BUILT_IN

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


def saved(thing, *arguments, **options):
    """The bytes that an image or an Office document saves."""
    file = io.BytesIO()
    thing.save(file, *arguments, **options)
    return file.getvalue()


def swatch(colour=RED, kind="PNG", size=(64, 48)):
    return saved(Image.new("RGB", size, colour), kind)


def pdf_text(text, x=72, y=700):
    return f"BT /F 11 Tf {x} {y} Td ({text}) Tj ET\n"


def pdf_image(x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm /I Do Q\n"


def pdf(*pages, image=None, page_keys="", form="", trailer="", fields=()):
    """Letter-sized pages from content streams, which may draw the JPEG /I and the form /X."""

    def stream(keys, data):
        return f"<<{keys}/Length {len(data)}>>stream\n".encode() + data + b"\nendstream"

    image = image or swatch(RED, "JPEG")
    width, height = Image.open(io.BytesIO(image)).size
    resources = "/Resources<</Font<</F 3 0 R>>/XObject<</I 4 0 R/X 5 0 R>>>>"
    kids = " ".join(f"{6 + 2 * number} 0 R" for number in range(len(pages)))
    widgets = " ".join(f"{6 + 2 * len(pages) + number} 0 R" for number in range(len(fields)))
    catalogue_keys = f"/AcroForm<</Fields[{widgets}]>>" if fields else ""
    page_keys += f"/Annots[{widgets}]" if fields else ""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalogue_keys}>>".encode(),
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        stream(
            f"/Subtype/Image/Width {width}/Height {height}/ColorSpace/DeviceRGB"
            "/BitsPerComponent 8/Filter/DCTDecode",
            image,
        ),
        stream(f"/Subtype/Form/BBox[0 0 612 792]{resources}", form.encode()),
    ]
    for content in pages:
        keys = f"/MediaBox[0 0 612 792]{resources}/Contents {len(objects) + 2} 0 R{page_keys}"
        objects.append(f"<</Type/Page/Parent 2 0 R{keys}>>".encode())
        objects.append(stream("/Filter/FlateDecode", zlib.compress(content.encode())))
    objects += [f"<</Type/Annot/Subtype/Widget/F 4{keys}>>".encode() for keys in fields]
    data, table = bytearray(b"%PDF-1.4\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = f"xref\n0 {size}\n{table}trailer<</Size {size}/Root 1 0 R{trailer}>>\n"
    return bytes(data) + f"{end}startxref\n{len(data)}\n%%EOF\n".encode()


def read_here(data):
    """Read in this process, which is quicker than through the loader."""
    return read_document("file", data, BUILT_IN, ())


def pixels(picture):
    return Image.open(io.BytesIO(picture.jpeg))


def colour_at(picture, x=0.5, y=0.5):
    """The nearest of the eight pure colours."""
    pixel = pixels(picture).convert("RGB").getpixel((x * picture.width, y * picture.height))
    return tuple(255 * (value > 127) for value in pixel)


def outline(document):
    """Each page's parts, with a picture as the colour at its centre."""
    return [
        [part if isinstance(part, str) else colour_at(part) for part in page.parts]
        for page in document.pages
    ]
