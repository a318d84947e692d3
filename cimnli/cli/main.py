"""The three programs. A user's mistake ends with one line on standard error."""

import atexit
import gc
import logging
import sys
import warnings
from collections.abc import Callable

import typer

from cimnli.cli import datasets, models, publishing, results
from cimnli.errors import CimnliError


def run_cimnli() -> None:
    _run(
        datasets.generate,
        datasets.check,
        datasets.export,
        models.train,
        models.edit,
        results.evaluate,
        results.compare,
        results.figure,
        results.tables,
        publishing.reproduce,
        publishing.leaderboard,
        publishing.study,
    )


def run_generate_dataset() -> None:
    _run(datasets.generate)


def run_evaluate() -> None:
    _run(results.evaluate)


def _spare_the_collector() -> None:
    """Importing PyTorch makes a million objects that live to the end. Searching them for cycles takes a second."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _run(*commands: Callable[..., None]) -> None:
    _spare_the_collector()
    app = typer.Typer(
        help="Test whether image-editing models can follow multi-hop instructions." if len(commands) > 1 else None,
        add_completion=False,
        rich_markup_mode=None,  # plain help, which appears twice as soon
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        app.command()(command)
    warnings.filterwarnings("ignore", ".*decompression bomb")  # such an image is refused, in our own words
    logger = logging.getLogger("cimnli")
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    try:
        sys.exit(app(sys.argv[1:] or (["--help"] if len(commands) > 1 else []), standalone_mode=False))
    except (CimnliError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except Exception as error:
        if not hasattr(error, "format_message"):  # the parser's own errors, which it would print in a box
            raise
        print(f"error: {error.format_message()} See --help.", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    run_cimnli()
