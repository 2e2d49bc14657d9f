"""Find the cells of an .xlsx sheet that look filled, but that are read as blank."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from headstart.errors import counted

_KINDS = (
    (rb'(?=[^>]* t="e")[^>]*>', "error cell", "such as #DIV/0! or #N/A"),
    (
        rb'(?![^>]* t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>',
        "formula",
        "without a saved value, which saving the file in a spreadsheet would add",
    ),
)


def valueless_cells(data: bytes, sheet: str, header: int) -> Iterator[str]:
    """A note for each kind that occurs below the header's line."""
    xml = _sheet_xml(data, sheet)
    if b' t="e"' not in xml and b"<f" not in xml:
        return
    for pattern, noun, detail in _KINDS:
        found = re.findall(rb'<c r="([A-Z]+)(\d+)"' + pattern, xml)
        if cells := [(column + line).decode() for column, line in found if int(line) > header]:
            yield f"read as blank {counted(len(cells), noun)} {detail}. The first is {cells[0]}."


def _sheet_xml(data: bytes, sheet: str) -> bytes:
    """Nothing for the other formats."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
            own = next(each.attrib for each in sheets if each.get("name") == sheet)
            link = next(value for key, value in own.items() if key.endswith("}id"))
            part = next(each.attrib["Target"] for each in links if each.get("Id") == link)
            return book.read(part[1:] if part.startswith("/") else f"xl/{part}")
    except (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError):
        return b""
