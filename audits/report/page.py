"""From an audit to HTML."""

import re
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from audits.audit import Audit
from audits.formats import clipped, day
from audits.report.figures import Drawing
from audits.report.outline import outline
from expectations.messages import counted, printable

LONGEST_TEXT = 3000


@dataclass(frozen=True)
class Report:
    """Two self-contained pages, each rendered when it is asked for."""

    audit: Audit

    @cached_property
    def full(self) -> str:
        return _page(self.audit, public=False)

    @cached_property
    def public(self) -> str:
        return _with_labels(_page(self.audit.public, public=True))


def render(audit: Audit) -> Report:
    return Report(audit)


def _page(audit: Audit, *, public: bool) -> str:
    environment = Environment(
        loader=PackageLoader("audits.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_plain,
    )
    environment.filters |= {"day": day, "clipped": clipped, "counted": counted, "prose": _prose}
    environment.tests["drawing"] = lambda exhibit: isinstance(exhibit, Drawing)
    template = environment.get_template("report.html")
    return template.render(vars(outline(audit)), version=version("riskscope"), public=public)


def _with_labels(page: str) -> str:
    """MLflow shows a page as a sandboxed blob, where Chromium follows no link, even within the page.

    It does scroll to the control that a label names. So a label covers each link, and each section has a control.
    """
    control = r'<input id="to-\1" class="landing" type="radio" tabindex="-1" aria-hidden="true">'
    page = re.sub(r'<section id="([^"]+)"[^>]*>', rf"\g<0>{control}", page)
    return re.sub(r'<a [^>]*?href="#([^"]+)"[^>]*>', r'\g<0><label for="to-\1"></label>', page)


def _plain(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(clipped(value, LONGEST_TEXT))
    return value


def _prose(text: str, subject: str | None = None) -> Markup:
    """Escaped text, with what it quotes in backticks set as code, and the first mention of its subject in bold."""
    text = _plain(text)
    # A name of a letter or two would also match an ordinary word.
    if subject and len(subject) > 2 and (mention := re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", text)):
        before, after = text[: mention.start()], text[mention.end() :]
        if before.count("`") % 2 == 0:
            return _prose(before) + Markup("<strong>{}</strong>").format(subject) + _prose(after)
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
