import subprocess
import sys

from tests.support.services import environment

_PROGRAM = """
from numba.core import event
from service.training.warm_up import rehearse
with event.install_recorder("numba:compiler_lock") as compilations:
    rehearse()
print(len(compilations.buffer))
"""


def test_the_rehearsal_needs_no_kernel():
    """Otherwise a job could wait for one to compile that it does not use."""
    command = [sys.executable, "-c", _PROGRAM]
    assert subprocess.check_output(command, env=environment({}), text=True) == "0\n"
