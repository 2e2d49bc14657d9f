"""A figure as markup that can sit inside a page."""

import io
import re
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib.figure import Figure

_LINK = "{http://www.w3.org/1999/xlink}href"
_LONG_DECIMAL = re.compile(r"(\.\d\d)\d+")


def inline(figure: Figure, name: str, description: str = "") -> Markup:
    """`name` keeps ids apart within a page. Without a description, screen readers skip it."""
    file = io.BytesIO()
    figure.savefig(file, format="svg", transparent=True)
    drawn = ElementTree.fromstring(file.getvalue())
    for element in drawn.iter():
        _localise(element, name)
    for parent in list(drawn.iter()):
        # matplotlib's style sheet would apply to the whole page.
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
    spoken = {"role": "img", "aria-label": description} if description else {"aria-hidden": "true"}
    drawn.attrib = {"viewBox": drawn.attrib["viewBox"], **spoken}
    return Markup(ElementTree.tostring(drawn, encoding="unicode"))


def _localise(element: ElementTree.Element, name: str) -> None:
    """Drop namespaces, which HTML does not need, and digits that no screen can show."""
    element.tag = element.tag.rpartition("}")[2]
    element.tail = None
    attributes = element.attrib
    if "id" in attributes:
        attributes["id"] = f"{name}-{attributes['id']}"
    if _LINK in attributes:
        attributes["href"] = attributes.pop(_LINK).replace("#", f"#{name}-")
    if "clip-path" in attributes:
        attributes["clip-path"] = attributes["clip-path"].replace("#", f"#{name}-")
    for key in attributes.keys() & {"d", "x", "y"}:
        attributes[key] = " ".join(_LONG_DECIMAL.sub(r"\1", attributes[key]).split())
