"""`tenfold demo`."""

from typing import Annotated

from typer import Option


def demo(
    port: Annotated[
        int, Option(min=1, max=65535, help="If it is taken, a free one is used.")
    ] = 8000,
    then_exit: Annotated[bool, Option("--exit", help="Stop the service at the end.")] = False,
) -> None:
    """Serve, train a classifier and a tagger on samples, and show their answers."""
    from service.cli.tour import run

    run(port, then_exit)
