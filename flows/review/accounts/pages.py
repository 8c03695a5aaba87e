"""Signing in and out, and changing one's password."""

import re

from fastapi import APIRouter, Request, Response

from expectations.errors import InputError
from flows.review.accounts import LONGEST_NAME, SHORTEST_PASSWORD, canonical
from flows.review.web import Field, SignedIn, cookie_name, go_to, render

OWN_PAGE = re.compile(r"/(queues?|accounts|records/\w+|models(/\w[\w.-]*)+)(\?[\w.~%+=&-]*)?", re.ASCII)

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(request: Request, then: str = "", unsaved: bool = False) -> Response:
    problem = "You were signed out, so that was not saved. Sign in and send it again." if unsaved else None
    return render(request, "accounts/sign_in.html", name="", then=then, problem=problem)


@router.post("/sign-in")
def sign_in(request: Request, name: Field = "", password: Field = "", then: Field = "") -> Response:
    try:
        _check_password(request, name, password, wrong="That name and password do not match.")
    except InputError as error:
        return render(request, "accounts/sign_in.html", 401, name=name, then=then, problem=str(error))
    return _signed_in(request, name, then if OWN_PAGE.fullmatch(then) else "/")


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    request.app.state.accounts.sign_out(request.cookies.get(cookie_name(request), ""))
    response = go_to("/sign-in")
    response.delete_cookie(cookie_name(request))
    return response


@router.get("/password")
def password_form(request: Request, user: SignedIn, changed: bool = False) -> Response:
    return render(request, "accounts/password.html", shortest=SHORTEST_PASSWORD, changed=changed, problem=None)


@router.post("/password")
def change_password(
    request: Request, user: SignedIn, current: Field = "", new: Field = "", repeated: Field = ""
) -> Response:
    try:
        _check_password(request, user.name, current, wrong="That is not your current password.")
        if new != repeated:
            raise InputError("The two new passwords differ.")
        request.app.state.accounts.set_password(user.name, new)
    except InputError as error:
        return render(
            request, "accounts/password.html", 422, shortest=SHORTEST_PASSWORD, changed=False, problem=str(error)
        )
    return _signed_in(request, user.name, "/password?changed=1")


def _check_password(request: Request, name: str, password: str, *, wrong: str) -> None:
    who = (request.client.host if request.client else "", canonical(name)[:LONGEST_NAME])
    if not request.app.state.attempts.allow(who):
        raise InputError("Too many wrong passwords. Try again in five minutes.")
    if not request.app.state.accounts.accepts(name, password):
        raise InputError(wrong)
    request.app.state.attempts.forget(who)


def _signed_in(request: Request, name: str, address: str) -> Response:
    response = go_to(address)
    token = request.app.state.accounts.sign_in(name)
    response.set_cookie(cookie_name(request), token, httponly=True, secure=request.url.scheme == "https")
    return response
