"""The site, put together."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from expectations.errors import InputError
from flows.errors import ServiceError
from flows.review.accounts import Accounts, administration
from flows.review.accounts import pages as account_pages
from flows.review.guard import Attempts, refuse_other_sites
from flows.review.inspecting import pages as queue_pages
from flows.review.inspecting.claims import Claims
from flows.review.reviewing import model_pages, run_pages
from flows.review.reviewing.overview import Overviews
from flows.review.store import ReviewStore
from flows.review.web import NotSignedIn, Reading, SignedIn, go_to, render
from flows.workspace.layout import Workspace
from flows.workspace.provenance import VerificationError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
LARGEST_REQUEST_BYTES = 64 * 2**20  # The largest request is a filled workbook of the whole queue.

logger = logging.getLogger(__name__)


def create_app(store: ReviewStore, hosts: Sequence[str] = (), workspace: Workspace | None = None) -> FastAPI:
    """`hosts` are the names, beside loopback's, by which browsers may address the app."""
    app = FastAPI(openapi_url=None, exception_handlers={NotSignedIn: _ask_to_sign_in})
    for problem in (
        HTTPException,
        InputError,
        RequestValidationError,
        OperationalError,
        ServiceError,
        VerificationError,
    ):
        app.add_exception_handler(problem, _explain)
    app.state.store, app.state.accounts, app.state.attempts = store, Accounts(store.engine), Attempts()
    app.state.workspace, app.state.claims = workspace or Workspace.locate(), Claims()
    app.state.overviews = Overviews(app.state.workspace)
    for pages in (account_pages, administration, queue_pages, model_pages, run_pages):
        app.include_router(pages.router)
    app.add_api_route("/", _home)
    app.add_api_route("/health", lambda: PlainTextResponse("ok"))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_REQUEST_BYTES)
    app.middleware("http")(_explain_size)
    app.middleware("http")(refuse_other_sites)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK_NAMES, *hosts], www_redirect=False)
    return app


def _home(request: Request, session: Reading, user: SignedIn) -> Response:
    return (model_pages.home if user.may("review") else queue_pages.queues)(request, session, user)


def _page_behind(request: Request) -> str:
    """The page that was asked for; for a form, the one that it stood on."""
    url = urlsplit(request.method == "POST" and request.headers.get("referer") or str(request.url))
    address = url.path + (f"?{url.query}" if url.query else "")
    return address if account_pages.OWN_PAGE.fullmatch(address) else "/"


async def _explain_size(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """In place of the bare answer with which Starlette enforces the limit."""
    if (response := await proceed(request)).status_code != 413:
        return response
    problem = (
        f"That file is larger than {LARGEST_REQUEST_BYTES // 2**20} MB, so nothing was saved. "
        "Delete the rows without a verdict, or split the workbook, and import it again."
    )
    return render(request, "problem.html", 413, problem=problem, back=_page_behind(request))


async def _ask_to_sign_in(request: Request, _: NotSignedIn) -> Response:
    then = _page_behind(request)
    return go_to("/sign-in?" + urlencode({"then": then} | ({"unsaved": 1} if request.method == "POST" else {})))


async def _explain(request: Request, error: Exception) -> Response:
    status, problem = 422, str(error)
    match error:
        case HTTPException():
            status, problem = error.status_code, error.detail
        case RequestValidationError():
            problem = "That address or form is incomplete."
        case VerificationError():
            status, problem = 409, f"This run does not verify, so it cannot be shown or signed. {error}"
        case ServiceError():
            status = 503
        case OperationalError():
            logger.error("The review database failed: %s", error.orig)
            status = 503
            problem = (
                "The database is busy, full or out of reach, so this was not saved. Go back and try again shortly."
            )
    back = _page_behind(request) if request.method == "POST" else "/"
    return render(request, "problem.html", status, problem=problem, back=back)
