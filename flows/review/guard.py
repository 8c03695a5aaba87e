"""Keeping other sites and password guessers out."""

import threading
import time
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
ATTEMPTS_ALLOWED, ATTEMPT_SECONDS = 10, 300  # Room for typing errors, but under 3,000 guesses a day.


async def refuse_other_sites(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    if _is_from_another_site(request):
        return PlainTextResponse("The review app takes no requests from other sites.", 403, HEADERS)
    response = await proceed(request)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    if not request.url.path.startswith("/static/"):
        response.headers["Cache-Control"] = "no-store"
    return response


def _is_from_another_site(request: Request) -> bool:
    """Browsers say where a request comes from, and no page can forge that. Another port is another site here."""
    headers = request.headers
    if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
        return True
    follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not follows_a_link


class Attempts:
    """Recent tries at a password, by who tried which account."""

    def __init__(self) -> None:
        self._recent: list[tuple[float, tuple[str, str]]] = []
        self._lock = threading.Lock()

    def allow(self, who: tuple[str, str]) -> bool:
        with self._lock:
            since = time.monotonic() - ATTEMPT_SECONDS
            self._recent = [(when, other) for when, other in self._recent if when > since]
            if sum(other == who for _, other in self._recent) >= ATTEMPTS_ALLOWED:
                return False
            self._recent.append((time.monotonic(), who))
            return True

    def forget(self, who: tuple[str, str]) -> None:
        with self._lock:
            self._recent = [(when, other) for when, other in self._recent if other != who]
