"""The review app, put together."""

import logging
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from expectations.errors import InputError
from flows.review import account_pages, queue_pages
from flows.review.accounts import Accounts
from flows.review.guard import Attempts, refuse_other_sites
from flows.review.store import ReviewStore
from flows.review.web import NotSignedIn, go_to, render

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
LARGEST_REQUEST_BYTES = 64 * 2**20  # The largest request is a filled workbook of the whole queue.

logger = logging.getLogger(__name__)


def create_app(store: ReviewStore, hosts: Sequence[str] = ()) -> FastAPI:
    """`hosts` are the names, beside loopback's, by which browsers may address the app."""
    app = FastAPI(openapi_url=None, exception_handlers={NotSignedIn: _ask_to_sign_in})
    for problem in (HTTPException, InputError, RequestValidationError, OperationalError):
        app.add_exception_handler(problem, _explain)
    app.state.store, app.state.accounts, app.state.attempts = store, Accounts(store.engine), Attempts()
    app.include_router(account_pages.router)
    app.include_router(queue_pages.router)
    app.add_api_route("/health", lambda: PlainTextResponse("ok"))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_REQUEST_BYTES)
    app.middleware("http")(refuse_other_sites)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK_NAMES, *hosts], www_redirect=False)
    return app


async def _ask_to_sign_in(request: Request, _: NotSignedIn) -> Response:
    then = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return go_to("/sign-in?" + urlencode({"then": then} | ({"unsaved": 1} if request.method == "POST" else {})))


async def _explain(request: Request, error: Exception) -> Response:
    status, problem = 422, str(error)
    match error:
        case HTTPException():
            status, problem = error.status_code, error.detail
        case RequestValidationError():
            problem = "That address or form is incomplete."
        case OperationalError():
            logger.error("The review database failed: %s", error.orig)
            status = 503
            problem = (
                "The database is busy, full or out of reach, so this was not saved. Go back and try again shortly."
            )
    return render(request, "problem.html", status, problem=problem)
