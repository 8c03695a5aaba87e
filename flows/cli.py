"""The `riskscope` command."""

import errno
import gc
import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from expectations.errors import InputError
from expectations.messages import printable
from flows.commands import assurance, auditing, champion, serving, status
from flows.commands.options import GATE_STOPPED_IT, SERVICE_FAILED, UNUSABLE_INPUT
from flows.errors import Refusal, ServiceError
from flows.review.commands import review, user

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(auditing.demo, auditing.init, auditing.check, auditing.run, status.status),
    *(champion.score, champion.promote, champion.rollback),
    *(assurance.verify, assurance.sign, serving.serve, review),
):
    app.command()(command)
app.add_typer(user, name="user")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"riskscope {version('riskscope')}")
        raise typer.Exit


@app.callback()
def riskscope(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Audit risk models and past testing decisions. Start with `riskscope demo`."""


def main() -> None:
    # Stages run side by side with a core each, and collecting garbage among millions of imported objects is slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000, 20, 100)
    logging.getLogger("pytensor.configdefaults").setLevel(logging.ERROR)  # It asks for a C compiler that no audit uses.
    try:
        app()
    except InputError as error:
        _stop(str(error), UNUSABLE_INPUT)
    except Refusal as error:
        _stop(str(error), GATE_STOPPED_IT)
    except ServiceError as error:
        _stop(str(error), SERVICE_FAILED)
    except OSError as error:
        advice = " Free some space, then run this again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        _stop(f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.{advice}", SERVICE_FAILED)
    finally:
        gc.freeze()


def _stop(message: str, status: int) -> NoReturn:
    typer.echo(printable(message), err=True)
    sys.exit(status)
