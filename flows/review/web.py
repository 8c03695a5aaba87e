"""What every page needs: the templates, the database and who is signed in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from sqlalchemy.orm import Session

from audits.catalogue import title_of
from expectations.messages import counted
from flows.review.inspecting.picture import strip
from flows.review.inspecting.strength import strength
from flows.review.reviewing.trend import trend
from flows.review.roles import Duty, User
from flows.review.store import LONGEST_NOTE

STATUS_LABELS = {"open": "To review", "confirmed": "Confirmed", "correct": "Correct", "unsure": "Unsure"}

_environment = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(
    strip=strip, trend=trend, strength=strength, statuses=STATUS_LABELS, longest_note=LONGEST_NOTE
)
_environment.filters["thousands"] = "{:,}".format
_environment.filters["bits"] = "{:z.1f}".format
_environment.filters["titled"] = title_of
_environment.filters["counted"] = counted
_environment.filters["words"] = lambda column: column.replace("_", " ")
_templates = Jinja2Templates(env=_environment)


class NotSignedIn(Exception):
    pass


def render(request: Request, template: str, status_code: int = 200, **context: Any) -> Response:
    user = getattr(request.state, "user", None)
    return _templates.TemplateResponse(request, template, {"user": user, **context}, status_code)


def fragment(template: str, **context: Any) -> Markup:
    return Markup(_environment.get_template(template).render(context))


def go_to(address: str) -> Response:
    return RedirectResponse(address, status_code=303)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two workspaces' apps must not sign each other out."""
    return f"riskscope_{request.url.port or ''}"


def signed_in(request: Request) -> User:
    user = request.app.state.accounts.signed_in(request.cookies.get(cookie_name(request), ""))
    if user is None:
        raise NotSignedIn
    request.state.user = user
    return user


def permit(user: User, duty: Duty, spec: str | None = None) -> User:
    if not user.may(duty):
        raise HTTPException(403, f"That is not open to your role, which is {user.role}.")
    if not user.may(duty, spec):
        raise HTTPException(403, "Your account is limited to other specs.")
    return user


def _with_duty(duty: Duty) -> Any:
    def permitted(user: SignedIn) -> User:
        return permit(user, duty)

    return Depends(permitted)


def _session(request: Request) -> Iterator[Session]:
    with request.app.state.store.session() as session:
        yield session


Field = Annotated[str, Form()]
SignedIn = Annotated[User, Depends(signed_in)]
Inspector = Annotated[User, _with_duty("inspect")]
Reader = Annotated[User, _with_duty("review")]
Reviewer = Annotated[User, _with_duty("rule")]
Administrator = Annotated[User, _with_duty("administer")]
Reading = Annotated[Session, Depends(_session)]
