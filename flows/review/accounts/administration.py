"""An administrator's pages: making accounts, and changing or removing them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response

from expectations.errors import InputError
from flows.review.accounts import SHORTEST_PASSWORD, canonical, spec_names
from flows.review.roles import DUTIES, Role, User
from flows.review.web import Administrator, Field, go_to, render

router = APIRouter()


@router.get("/accounts")
def accounts_page(request: Request, user: Administrator, done: bool = False) -> Response:
    return _render_accounts(request, user, done=done)


@router.post("/accounts")
def change_account(
    request: Request,
    user: Administrator,
    action: Annotated[Literal["add", "role", "password", "remove"], Form()] = "add",
    name: Field = "",
    role: Annotated[Role, Form()] = "inspector",
    specs: Field = "",
    password: Field = "",
) -> Response:
    accounts, wanted = request.app.state.accounts, User(canonical(name), role, spec_names(specs.splitlines()))
    concerned = [wanted] if action in ("add", "role") else []
    concerned += [other for other in accounts.users() if other.name == wanted.name and action != "add"]
    if not all(map(user.manages, concerned)):
        raise HTTPException(403, "You can manage only accounts that are limited to your own specs.")
    try:
        match action:
            case "add":
                accounts.add(name, password, role, wanted.specs)
            case _ if wanted.name == user.name:
                raise InputError("Another administrator has to change your own account.")
            case "role":
                accounts.set_role(name, role, wanted.specs)
            case "password":
                accounts.set_password(name, password)
            case "remove":
                accounts.remove(name)
    except InputError as error:
        return _render_accounts(request, user, draft=wanted if action == "add" else None, problem=str(error))
    return go_to("/accounts?done=1")


def _render_accounts(
    request: Request, user: User, *, done: bool = False, draft: User | None = None, problem: str | None = None
) -> Response:
    return render(
        request,
        "accounts/accounts.html",
        422 if problem else 200,
        accounts=list(filter(user.manages, request.app.state.accounts.users())),
        roles=list(DUTIES),
        shortest=SHORTEST_PASSWORD,
        draft=draft or User("", specs=user.specs),
        done=done,
        problem=problem,
    )
