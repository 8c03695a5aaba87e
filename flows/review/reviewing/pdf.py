"""A report as a PDF, set by Typst.

Typst is given words and shapes as data, never as markup, and an empty folder as its whole file system. So nothing in a
report can make it read a file or an address.
"""

import json
import re
import tempfile
from collections.abc import Iterator
from functools import cache
from html.parser import HTMLParser
from importlib import resources
from itertools import dropwhile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring

import typst

from expectations.messages import printable

type Block = dict[str, Any]

VOID = {"br", "hr", "img", "input", "link", "meta"}
LEFT_OUT = {"head", "nav", "script", "style"}
INLINE = {"a", "b", "br", "code", "dfn", "em", "i", "img", "small", "span", "strong", "svg", "time"}
LOOKS = {"b", "strong", "code", "dt", "th", "summary", "quiet", "caption", "eyebrow", "aside", "sentence", "status"}
LOOKS |= {"critical", "warning", "clear"}
SHAPES = {"circle", "g", "line", "path", "polygon", "polyline", "rect", "text"}
NOT_IN_SVG = re.compile(r"href|^style$|:|^on")
LONG_WORD = re.compile(r"\S{70}(?=\S)")  # Room for a digest, and still within a line.


def as_pdf(html: str, title: str) -> bytes:
    document = {"title": title, "blocks": list(_blocks(_parse(html), frozenset()))}
    # Its DejaVu covers most alphabets. The system's fonts, if any, fill in the others.
    fonts = str(resources.files("matplotlib") / "mpl-data" / "fonts" / "ttf")
    with tempfile.TemporaryDirectory() as empty:
        layout = Path(__file__).with_name("report.typ").read_bytes()
        inputs = {"document": json.dumps(document)}
        # Its stub wants the source and the folders to be of one type.
        return typst.compile(layout, root=empty, font_paths=[fonts], sys_inputs=inputs)  # type: ignore[misc]


class _Parser(HTMLParser):
    """Enough of HTML for our own reports, which leave out the end tags of cells and rows."""

    def __init__(self) -> None:
        super().__init__()
        self.builder, self.open = TreeBuilder(), list[str]()

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        ends = {"td": ("td", "th"), "th": ("td", "th"), "tr": ("td", "th", "tr")}.get(tag, ())
        while self.open and self.open[-1] in ends:
            self.builder.end(self.open.pop())
        self.builder.start(tag, {name: value or "" for name, value in attributes})
        self.open.append(tag)
        if tag in VOID:
            self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        while tag in self.open and self.builder.end(self.open.pop()).tag != tag:
            pass

    def handle_data(self, data: str) -> None:
        self.builder.data(printable(data))


def _parse(html: str) -> Element:
    parser = _Parser()
    parser.feed(f"<document>{html}</document>")
    return parser.builder.close()


def _classes(element: Element) -> set[str]:
    return set(element.get("class", "").split())


def _blocks(element: Element, looks: frozenset[str]) -> Iterator[Block]:
    tag, classes = element.tag, _classes(element)
    looks |= LOOKS & ({tag} | classes - {"critical", "warning", "clear"})
    if tag in LEFT_OUT or "glance" in classes:
        return
    if re.fullmatch(r"h[1-6]", tag):
        yield {"kind": "heading", "level": int(tag[1]), "runs": _runs(element, looks)}
    elif tag == "table":
        rows = [[_runs(cell, looks | LOOKS & {cell.tag}) for cell in row] for row in element.iter("tr")]
        yield {"kind": "table", "rows": rows, "numeric": ["n" in _classes(cell) for cell in next(element.iter("tr"))]}
    elif "panel" in classes:
        *headers, drawing = (child for child in element if "phone" not in _classes(child))
        inner = [block for header in headers for block in _blocks(header, looks)]
        yield {"kind": "panel", "blocks": inner, "svg": _svg(drawing), "alt": drawing.get("aria-label", "")}
    elif [child.tag for child in element] == ["dt", "dd"]:
        term, meaning = (list(_blocks(child, looks)) for child in element)
        yield {"kind": "term", "term": term, "blocks": meaning}
    elif "legend" in classes or all(child.tag in INLINE for child in element):
        if runs := _runs(element, looks):
            yield {"kind": "paragraph", "runs": runs, "sticky": tag == "summary"}
    else:
        inner = [block for child in _as_blocks(element) for block in _blocks(child, looks)]
        across = next((int(name[-1]) for name in classes if re.fullmatch(r"across-\d", name)), 0)
        if across:
            yield {"kind": "grid", "across": across, "blocks": inner}
        elif tag in ("li", "figure") or "verdict" in classes:
            yield {"kind": "verdict" if "verdict" in classes else tag, "blocks": inner}
        else:
            yield from inner


def _as_blocks(element: Element) -> Iterator[Element]:
    """Its children, with the loose words between them gathered into paragraphs."""
    loose = Element("p")
    loose.text = element.text
    for child in element:
        if child.tag in INLINE:
            loose.append(child)
        else:
            yield from (loose, child)
            loose = Element("p")
            loose.text = child.tail
    yield loose


def _runs(element: Element, looks: frozenset[str]) -> list[Block]:
    """Its words with their looks, and the keys of a legend."""
    if element.tag == "svg":
        return [] if "mark" in _classes(element) or "hidden" in element.attrib else [{"svg": _svg(element)}]
    runs = _words(element.text, looks)
    for child in element:
        inner = _runs(child, looks | LOOKS & {child.tag, *_classes(child)})
        # A style sheet sets these apart from their neighbours.
        gap = _words(" ", looks) if child.tag in ("li", "br") or _classes(child) & {"status", "number"} else []
        runs += [*gap, *inner, *gap, *_words(child.tail, looks)]
    return list(dropwhile(lambda run: run.get("text") == " ", runs))


def _words(text: str | None, looks: frozenset[str]) -> list[Block]:
    if not text:
        return []
    return [{"text": LONG_WORD.sub("\\g<0>\N{ZERO WIDTH SPACE}", re.sub(r"\s+", " ", text)), "looks": sorted(looks)}]


def _svg(drawing: Element) -> str:
    """Its shapes alone, so that it refers to nothing."""
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "viewBox": drawing.get("viewbox", "0 0 1 1")})
    SubElement(root, "style").text = _figure_styles()

    def copy(source: Element, target: Element) -> None:
        for shape in source:
            if shape.tag in SHAPES:
                kept = {name: value for name, value in shape.attrib.items() if not NOT_IN_SVG.search(name)}
                (twin := SubElement(target, shape.tag, kept)).text = shape.text
                copy(shape, twin)

    copy(drawing, root)
    return tostring(root, encoding="unicode")


@cache
def _figure_styles() -> str:
    """The report's own, with its variables filled in, since Typst knows none."""
    page, figures = (
        resources.files("audits.report").joinpath("templates", name).read_text(encoding="utf-8")
        for name in ("report.css", "figures.css")
    )
    variables = dict(re.findall(r"(--\w+): (#\w+)", page))
    styles = re.sub(r"var\((--\w+)\)", lambda found: variables[found[1]], figures)
    # DejaVu is wider than the Arial that the figures were laid out for.
    return styles + ' text, text.tick { font-family: "DejaVu Sans"; font-size: 11px; }'
