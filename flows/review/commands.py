"""The commands `review` and `user`. They import the app only when they run, which keeps `--help` quick."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.commands.options import WorkspaceOption
from flows.workspace.layout import Workspace

if TYPE_CHECKING:
    from flows.review.accounts import Accounts

user = typer.Typer(help="Manage the inspectors' accounts for the review app.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The name to sign in with.", show_default=False)]
AskOption = Annotated[
    bool, typer.Option("--ask", help="Type the password, or pipe it in, instead of getting a random one.")
]


def review(
    workspace: WorkspaceOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further host name by which browsers reach the app.")
    ] = None,
) -> None:
    """Start the inspectors' review app alone."""
    import uvicorn

    from flows.review.accounts import FIRST_ACCOUNT
    from flows.review.app import create_app
    from flows.review.store import ReviewStore
    from flows.serving.ports import address_of, listen

    listener = listen(host, port, "--port")
    app = create_app(ReviewStore(Workspace.locate(workspace).database_url), [host, *(allow_host or [])])
    if password := app.state.accounts.add_first():
        typer.echo(f"First account: {FIRST_ACCOUNT}\nPassword (shown only now): {password}")
    typer.echo(f"Review app: {address_of(listener)}  (Ctrl-C stops it)")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10)).run([listener])


@user.command("add")
def add_user(name: NameArgument, ask: AskOption = False, workspace: WorkspaceOption = None) -> None:
    """Make an account."""
    password = _choose_password(ask)
    _accounts(workspace).add(name, password)
    typer.echo(f"Added {name}." + _reveal(password, ask))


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
def list_users(workspace: WorkspaceOption = None) -> None:
    """Name the accounts."""
    for name in _accounts(workspace).names():
        typer.echo(name)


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
