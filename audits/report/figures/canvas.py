"""SVG shapes and text. The stylesheet gives each class its look; the XML writer keeps users' text as text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from audits.formats import clipped
from expectations.messages import printable

FONT_SIZE = 12.5
BOLD_WIDENING = 1.08
LONGEST_TEXT = 200
COLOURS = 7
MARKERS = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0Z",
    "M-3.6-3.6h7.2v7.2h-7.2Z",
    "M0-5L4.8 3.6H-4.8Z",
    "M0-5.2L5.2 0L0 5.2L-5.2 0Z",
    "M0 5L4.8-3.6H-4.8Z",
    "M-2.2-6h4.4v3.8h3.8v4.4h-3.8v3.8h-4.4v-3.8h-3.8v-4.4h3.8Z",
    "M5 0L-3.6 4.8V-4.8Z",
    "M-4.5-4.5L4.5 4.5H-4.5L4.5-4.5Z",
)
DASHES = ("none", "7 3", "2 3", "9 3 2 3")
GUIDE_DASHES = ("5 4", "1.5 3", "10 3 2 3")


@dataclass(frozen=True)
class Style:
    """The look of the nth series: a colour, and a marker and a dash for those who cannot tell colours apart."""

    position: int

    @property
    def colour(self) -> str:
        return f"series-{self.position % COLOURS}"

    @property
    def marker(self) -> str:
        return MARKERS[self.position % len(MARKERS)]

    @property
    def dash(self) -> str:
        return DASHES[self.position % len(DASHES)]


class Canvas:
    """Coordinates are pixels from the top left."""

    def __init__(self, width: float, height: float, description: str = "") -> None:
        self.width = width
        self.root = Element("svg", viewBox=f"0 0 {width:.0f} {height:.0f}", width=f"{width:.0f}")
        self.root.attrib |= {"role": "img", "aria-label": description} if description else {"aria-hidden": "true"}

    def line(self, points: Sequence[tuple[float, float]], look: str, dash: str = "none") -> None:
        self._add("polyline", look, points=_path(points)).set("stroke-dasharray", dash)

    def area(self, points: Sequence[tuple[float, float]], look: str) -> None:
        self._add("polygon", look, points=_path(points))

    def box(
        self, left: float, top: float, right: float, bottom: float, look: str, opacity: float | None = None
    ) -> None:
        size = {"width": abs(right - left), "height": abs(bottom - top)}
        box = self._add("rect", look, x=min(left, right), y=min(top, bottom), **size)
        if opacity is not None:
            box.set("fill-opacity", f"{opacity:.2f}")

    def marker(self, x: float, y: float, style: Style) -> None:
        self._add("path", f"marker {style.colour}", d=style.marker, transform=f"translate({x:.1f} {y:.1f})")

    def ring(self, x: float, y: float) -> None:
        self._add("circle", "ring", cx=x, cy=y, r=7.5)

    def text(self, x: float, y: float, text: str, look: str = "", room: float | None = None, angle: int = 0) -> None:
        """Centred on `y`. Text wider than `room` is shortened, and shown in full on hovering."""
        label = self._add("text", look, x=x, y=y + 0.35 * FONT_SIZE)
        label.text = text if room is None else shorten(text, room)
        if label.text != text:
            SubElement(label, "title").text = clipped(text, LONGEST_TEXT)
        if angle:
            label.set("transform", f"rotate({angle} {x:.1f} {y:.1f})")

    def svg(self) -> Markup:
        return Markup(printable(tostring(self.root, encoding="unicode")))

    def _add(self, tag: str, look: str, **attributes: float | str) -> Element:
        texts = {name: value if isinstance(value, str) else f"{value:.1f}" for name, value in attributes.items()}
        return SubElement(self.root, tag, {"class": look, **texts})


def width_of(text: str) -> float:
    """A generous estimate, since the reader's font is unknown."""
    return FONT_SIZE * sum(map(_em, text[:LONGEST_TEXT]))


def shorten(text: str, room: float) -> str:
    most = min(len(text), LONGEST_TEXT)
    while width_of(clipped(text, most)) > room and most > 3:
        most -= 1
    return clipped(text, most)


def wrap(text: str, room: float, most: int = 2) -> list[str]:
    """At most so many lines. The last, or one of a single word, may still be too long."""
    words = text.split()
    if most == 1 or not words:
        return [" ".join(words)] if words else []
    fitting = max((count for count in range(1, len(words) + 1) if width_of(" ".join(words[:count])) <= room), default=1)
    return [" ".join(words[:fitting]), *wrap(" ".join(words[fitting:]), room, most - 1)]


def _em(character: str) -> float:
    if character in "mwMW%@…—" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in "fijlrtI .,:;'|!()[]-/":
        return 0.33
    return 0.75 if character.isupper() else 0.59


def _path(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
