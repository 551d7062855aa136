"""`python -m service` is the `tenfold` command."""

from service.cli import main

main(prog_name="tenfold")
