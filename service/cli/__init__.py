"""The `tenfold` command. Commands import what they need when they run, to keep `--help` quick."""

import typer

from service.cli.commands import jobs, models, predict, tag, train
from service.cli.demo import demo
from service.cli.serve import serve
from service.cli.worker import worker

main = typer.Typer(
    help="Train classical machine-learning models and serve them over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, serve, worker):
    main.command(rich_help_panel="Run the service")(command)
for client in (train, predict, tag, models, jobs):
    main.command(rich_help_panel="Call the service at TENFOLD_URL")(client)
