"""The `plainfit` command. Each job process imports this module again, so commands import what they need."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from app.process.starting import collector_paused

if TYPE_CHECKING:
    from app.process.runtime import Runtime
    from app.settings import Settings

main = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
keys = typer.Typer(no_args_is_help=True)
main.add_typer(keys, name="keys", help="Make, list and revoke API keys, straight in the database.")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"plainfit {version('plainfit')}")
        raise typer.Exit


@main.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Upload a table, train an explainable model, call its /predict. Settings are PLAINFIT_* variables."""


@main.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port, and logs it.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="HTTP processes.")] = 1,
    jobs: Annotated[bool, typer.Option(help="Run jobs too, or leave them to `plainfit worker`.")] = True,
) -> None:
    """Migrate the database, serve the API and run jobs."""
    with collector_paused():
        from app import server, service

    with _opened() as runtime:
        server.serve(runtime, host, port, workers, service.DUTIES if jobs else None)


@main.command()
def worker() -> None:
    """Run jobs, and serve nothing."""
    from app import service

    with _opened() as runtime:
        service.work(runtime, service.DUTIES)


@main.command()
def health(
    url: Annotated[str, typer.Option(help="Where the service listens.")] = "http://127.0.0.1:8000",
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for its answer.")] = 4,
) -> None:
    """Exit with 0 if the service is ready, and otherwise with 1 and the reason. It needs no key."""
    import httpx

    try:
        # Not through a proxy that the environment names for the way out.
        answer = httpx.get(f"{url.rstrip('/')}/readyz", timeout=timeout, trust_env=False)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        _fail(f"{url} does not answer: {error}")
    if answer.status_code != 200:
        _fail(f"{url} is not ready: {answer.status_code} {answer.text[:500]}")
    typer.echo("ready")


@main.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Copy the database and the datasets. The service may go on running."""
    from app.backup.copying import back_up

    with _configured() as settings:
        typer.echo(f"Backed up to {folder}: {back_up(settings, folder)}")


@main.command()
def restore(folder: Annotated[Path, typer.Argument(help="Made by `plainfit backup`.")]) -> None:
    """Copy a backup into an empty store, on SQLite or Postgres."""
    from app.backup.copying import restore

    with _opened() as runtime:
        typer.echo(f"Restored from {folder}: {restore(folder, runtime.settings, runtime.database)}")


@keys.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="Whose key it is.")],
    scope: Annotated[
        Literal["read", "predict", "feedback", "train", "admin"], typer.Option(help="What it may do.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(help="Confine a predict or feedback key. Repeat for more.")
    ] = None,
    expires_at: Annotated[str | None, typer.Option(help="Such as 2030-01-31T00:00:00Z.")] = None,
) -> None:
    """Make a key, and print it once."""
    from app.access.keys import create_key
    from app.access.schemas import KeyRequest

    with _opened() as runtime:
        fields = {"name": name, "scope": scope, "models": model, "expires_at": expires_at}
        with runtime.database.write() as session:
            made = create_key(session, KeyRequest.model_validate(fields))
        typer.echo(made.key)


@keys.command("list")
def list_keys() -> None:
    """Print the id, scope, models and name of each key in use."""
    from app.access.keys import ACTIVE_KEYS
    from app.access.tables import Key

    with _opened() as runtime, runtime.database.read() as session:
        for key in session.scalars(ACTIVE_KEYS.order_by(Key.created_at)):
            typer.echo("\t".join([key.id, key.scope, ",".join(key.models or "*"), key.name]))


@keys.command("revoke")
def revoke_key(id: Annotated[str, typer.Argument(help="From `plainfit keys list`.")]) -> None:
    """Revoke a key, in every running process."""
    from app.access.keys import revoke_key

    with _opened() as runtime, runtime.database.write(urgent=True) as session:
        revoke_key(session, id)


@contextmanager
def _opened() -> Iterator["Runtime"]:
    from app.service import open_runtime

    with _configured() as settings:
        yield open_runtime(settings)


@contextmanager
def _configured() -> Iterator["Settings"]:
    """What an operator can mend ends the command with one line, not a traceback."""
    from pydantic import ValidationError
    from sqlalchemy.exc import DatabaseError

    from app.errors import Problem
    from app.settings import Settings, variable_of

    try:
        yield Settings()
    except ValidationError as invalid:
        for error in invalid.errors():
            name = "".join(map(str, error["loc"][:1]))
            name = name and (f"{variable_of(name)}: " if invalid.title == "Settings" else f"{name}: ")
            typer.echo(f"Error: {name}{error['msg'].removeprefix('Value error, ')}", err=True)
        raise typer.Exit(2) from None
    except DatabaseError as error:
        _fail(f"The database cannot be used. Check PLAINFIT_DATABASE_URL and PLAINFIT_DATA_DIR: {error.orig}")
    except (Problem, OSError) as error:
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)
