"""The `unblur` command.

Commands import NumPy and the methods inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

import typer

from unblur.cli import (
    separate,
    train,
    train_edges,
    train_layers,
    train_local,
    train_network,
    train_prior,
    train_rtf,
)
from unblur.cli.console import EXPECTED, cause, say
from unblur.cli.deblur import Deblur
from unblur.cli.demo import demo
from unblur.cli.denoise import Denoise
from unblur.cli.kernel import Kernel
from unblur.cli.noise import Noise
from unblur.cli.options import as_function
from unblur.cli.simulate import Simulate

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo)
for _command in (Deblur, Denoise, Kernel, Noise):
    app.command(_command.__name__.lower())(as_function(_command))
app.command("separate")(separate.separate)
app.command("simulate")(as_function(Simulate))
train.app.command("network")(train_network.network)
train.app.command("rtf")(train_rtf.rtf)
train.app.command("prior")(train_prior.prior)
train.app.command("local")(train_local.local)
train.app.command("edges")(train_edges.edges)
train.app.command("layers")(train_layers.layers)
app.add_typer(train.app, name="train")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"unblur {version('unblur')}")
        raise typer.Exit


@app.callback()
def _unblur(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn a blurred or noisy picture into a sharp one, with nothing to tune."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command and exit: 0, 1 if work failed, 2 for a wrong call, 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Searching the imported modules for garbage at exit would take a tenth of a second.
    atexit.register(gc.freeze)
    # A polite kill unwinds like Ctrl-C does, so that half-written files are removed.
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(arguments, prog_name="unblur")
    except EXPECTED as error:
        say(f"Error: {cause(error)}")
        raise SystemExit(1) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
