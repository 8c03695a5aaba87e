"""What every page needs: the templates, the database and the inspector who is signed in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Form, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from sqlalchemy.orm import Session

from flows.review.picture import strip
from flows.review.store import LONGEST_NOTE

STATUS_LABELS = {"open": "To review", "confirmed": "Confirmed", "correct": "Correct", "unsure": "Unsure"}

_environment = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(strip=strip, statuses=STATUS_LABELS, longest_note=LONGEST_NOTE)
_environment.filters["thousands"] = "{:,}".format
_environment.filters["words"] = lambda column: column.replace("_", " ")
_templates = Jinja2Templates(env=_environment)


class NotSignedIn(Exception):
    pass


def render(request: Request, template: str, status_code: int = 200, **context: Any) -> Response:
    inspector = getattr(request.state, "inspector", None)
    return _templates.TemplateResponse(request, template, {"inspector": inspector, **context}, status_code)


def go_to(address: str) -> Response:
    return RedirectResponse(address, status_code=303)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two workspaces' apps must not sign each other out."""
    return f"riskscope_{request.url.port or ''}"


def signed_in_inspector(request: Request) -> str:
    name = request.app.state.accounts.signed_in(request.cookies.get(cookie_name(request), ""))
    if name is None:
        raise NotSignedIn
    request.state.inspector = name
    return name


def _session(request: Request) -> Iterator[Session]:
    with request.app.state.store.session() as session:
        yield session


Field = Annotated[str, Form()]
Inspector = Annotated[str, Depends(signed_in_inspector)]
Reading = Annotated[Session, Depends(_session)]
