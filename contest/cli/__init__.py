"""The `contest` command: finds each subcommand lazily and turns errors into exit statuses."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from algos.errors import AlgorithmError
from contest.cli.process import prepare_process
from contest.cli.stopping import stop
from contest.errors import ContestError
from contest.escapes import printable
from extra_data.errors import FetchError
from submissions.errors import FileError

# Each lives in the module of its name, as `command`, and imports heavy libraries only when run.
COMMANDS = (
    *("demo", "init", "run-all", "run", "blend", "score", "check", "compare", "fuse", "explain"),
    *("report", "split", "features", "history", "feedback", "tune", "fetch", "trial"),
)


class BadInput(click.ClickException):
    """Something that the user can mend."""

    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message, keep="\n")


class Commands(click.Group):
    """Loads only the subcommand that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"contest.cli.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        prepare_process()  # before the subcommand's imports
        try:
            if isinstance(sys.stdout, TextIOWrapper):  # which may lack the letters of a name
                sys.stdout.reconfigure(errors="backslashreplace")
            return super().invoke(ctx)
        except (AlgorithmError, ContestError, FetchError, FileError) as error:
            raise BadInput(str(error)) from None
        except KeyboardInterrupt:
            stop("Stopped.")
        except MemoryError:
            raise BadInput(
                "ran out of memory. Give --memory, or lower the sizes in [blend]."
            ) from None
        except UnicodeEncodeError as error:
            raise BadInput(
                f"this locale cannot spell {error.object!a}. Set PYTHONUTF8=1, then run again."
            ) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise BadInput(
                f"{place}{error.strerror or error}. Check the path, its permissions and the "
                "free space, then run again."
            ) from None


@click.group(cls=Commands)
@click.version_option(package_name="topn-contest")
def main() -> None:
    """From a ranking contest's files to a strong submission and an honest estimate."""
