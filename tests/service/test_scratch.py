import os
import subprocess
import sys
from pathlib import Path

from tests.support.services import ROOT

_PROGRAM = """
import multiprocessing.connection, tempfile, service.scratch
service.scratch.use_own_folder()
with multiprocessing.connection.Listener():
    print(tempfile.mkstemp()[1], flush=True)
    input()
"""


def start(folder):
    variables = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": str(ROOT)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", _PROGRAM], env=variables, text=True, **pipes)
    return process, Path(process.stdout.readline().strip())


def test_a_start_removes_the_files_of_the_killed_and_of_nobody_else(tmp_path_factory):
    folder, elsewhere = tmp_path_factory.mktemp("t"), tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "kept").touch()
    (link := folder / "tenfold-run-link").symlink_to(elsewhere)
    (living, in_use), (killed, abandoned) = start(folder), start(folder)
    killed.kill()
    killed.communicate()
    assert abandoned.is_file()
    later, _ = start(folder)
    assert (in_use.is_file(), abandoned.parent.exists()) == (True, False)
    for process in (living, later):
        assert process.communicate("\n") == ("", "")
    assert list(folder.glob("tenfold-*")) == [link]
    assert (link / "kept").exists()
