"""The commands `review` and `user`. They import the app only when they run, which keeps `--help` quick."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from expectations.errors import InputError
from flows.commands.options import WorkspaceOption
from flows.review.roles import Role
from flows.workspace.layout import Workspace

if TYPE_CHECKING:
    from flows.review.accounts import Accounts

user = typer.Typer(help="Manage the site's accounts.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The name to sign in with.", show_default=False)]
AskOption = Annotated[
    bool, typer.Option("--ask", help="Type the password, or pipe it in, instead of getting a random one.")
]
SpecsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--spec", metavar="NAME", help="Limit it to the spec of this `name`; repeat for more.", show_default="all"
    ),
]


def review(
    workspace: WorkspaceOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further host name by which browsers reach the app.")
    ] = None,
) -> None:
    """Start the site for inspectors and reviewers alone."""
    import uvicorn

    from flows.review.accounts import FIRST_ACCOUNT
    from flows.review.app import create_app
    from flows.review.store import ReviewStore
    from flows.serving.ports import address_of, listen

    listener = listen(host, port, "--port")
    home = Workspace.locate(workspace)
    app = create_app(ReviewStore(home.database_url), [host, *(allow_host or [])], home)
    if password := app.state.accounts.add_first():
        typer.echo(f"First account: {FIRST_ACCOUNT}\nPassword (shown only now): {password}")
    typer.echo(f"Review app: {address_of(listener)}  (Ctrl-C stops it)")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10)).run([listener])


@user.command("add")
def add_user(
    name: NameArgument,
    role: Annotated[Role, typer.Option(help="What it may do.")] = "inspector",
    specs: SpecsOption = None,
    ask: AskOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Make an account."""
    password = _choose_password(ask)
    _accounts(workspace).add(name, password, role, _limits(specs))
    typer.echo(f"Added {name}." + _reveal(password, ask))


@user.command("role")
def set_role(
    name: NameArgument,
    role: Annotated[Role, typer.Argument(help="What it may do.", show_default=False)],
    specs: SpecsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Give an account another role, or other specs."""
    _accounts(workspace).set_role(name, role, _limits(specs))
    typer.echo(f"{name} is now {role} for {', '.join(specs or ['all specs'])}.")


@user.command("password")
def set_password(name: NameArgument, ask: AskOption = False, workspace: WorkspaceOption = None) -> None:
    """Give an account a new password, and sign it out everywhere."""
    password = _choose_password(ask)
    _accounts(workspace).set_password(name, password)
    typer.echo("Changed the password." + _reveal(password, ask))


@user.command("remove")
def remove_user(name: NameArgument, workspace: WorkspaceOption = None) -> None:
    """Remove an account. Its verdicts stay."""
    _accounts(workspace).remove(name)
    typer.echo("Removed the account. Its verdicts stay.")


@user.command("list")
def list_users(
    roles: Annotated[bool, typer.Option("--roles", help="Add each one's role and specs.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Name the accounts."""
    for each in _accounts(workspace).users():
        typer.echo(f"{each.name}\t{each.role}\t{', '.join(each.specs) or 'all specs'}" if roles else each.name)


def _limits(specs: list[str] | None) -> list[str]:
    """An unset variable in a script must not open every spec to the account."""
    if not all(name.strip() for name in specs or []):
        raise InputError("--spec is empty. Give the `name` of a spec, or leave the option out for all specs.")
    return specs or []


def _accounts(workspace: Path | None) -> Accounts:
    from flows.review.accounts import Accounts
    from flows.review.database import open_database

    return Accounts(open_database(Workspace.locate(workspace).database_url))


def _choose_password(ask: bool) -> str:
    from flows.review.accounts import random_password

    if not ask:
        return random_password()
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.readline().rstrip("\r\n")


def _reveal(password: str, ask: bool) -> str:
    return "" if ask else f"\nPassword (shown only now): {password}"
