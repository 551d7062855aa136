"""The `tenfold` command. Commands import what they need when they run, to keep `--help` quick."""

import typer

from service.cli.serve import serve
from service.cli.worker import worker

main = typer.Typer(
    help="Train classical machine-learning models and serve them over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
main.command()(serve)
main.command()(worker)
