import json
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from service.cli import display, main
from tests.support.api import fresh_name, ok, orchard, predict
from tests.support.servers import free_port
from tests.support.services import environment

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def tenfold(service):
    def run(*arguments, stdin=None, code=0, url=service.url):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, {"TENFOLD_URL": url})
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def table(tmp_path):
    orchard().select("width", "wood", "fruit").write_csv(path := tmp_path / "orchard.csv")
    return path


def test_a_file_becomes_a_model_that_predicts_into_a_pipe_or_a_file(
    tenfold, client, table, tmp_path
):
    name = fresh_name()
    trained = tenfold(
        "train", table, "--target", "fruit", "--algorithm", "svm", "-p", "C=3", "--name", name
    )
    assert f"{name}@1" in trained.stdout
    assert "baseline" in trained.stdout
    assert json.loads(tenfold("models", name, "--json").stdout)["algorithm"]["C"] == 3
    assert f"{name}@1" in tenfold("models").stdout
    assert "succeeded" in tenfold("jobs").stdout

    expected = predict(client, name, pl.read_csv(table).to_dicts())
    piped = pl.read_csv(tenfold("predict", name, "-", stdin=table.read_bytes()).stdout_bytes)
    assert piped["prediction"].to_list() == expected["predictions"]
    assert json.loads(tenfold("predict", name, table, "--json").stdout) == expected
    tenfold("predict", name, table, "--output", tmp_path / "out.parquet")
    assert (
        pl.read_parquet(tmp_path / "out.parquet")["prediction"].to_list() == expected["predictions"]
    )


def test_lines_are_tagged_as_conll(tenfold):
    name = fresh_name()
    tenfold(
        "train",
        "-",
        "-o",
        "format=conll",
        "--algorithm",
        "hmm",
        "--name",
        name,
        stdin="dogs N\nbark V\n",
    )
    assert (
        tenfold("tag", name, stdin="dogs bark\ndogs\n").stdout == "dogs\tN\nbark\tV\n\ndogs\tN\n\n"
    )
    assert json.loads(tenfold("tag", name, "dogs bark", "--json").stdout)["sequences"][0][
        "tags"
    ] == ["N", "V"]


def test_a_refusal_exits_with_1_and_leaves_no_dataset(tenfold, client, table):
    newest = ok(client.get("/v1/datasets?limit=1"))
    assert "Did you mean 'fruit'?" in tenfold("train", table, "--target", "friut", code=1).stderr
    assert ok(client.get("/v1/datasets?limit=1"))["items"] == newest["items"]


def test_no_service_is_one_helpful_line_and_exit_code_3(tenfold):
    result = tenfold("models", url=f"http://127.0.0.1:{free_port()}", code=3)
    assert result.stderr.count("\n") == 1
    assert "tenfold serve" in result.stderr


def test_users_text_can_steer_neither_a_terminal_nor_a_spreadsheet(capsys):
    display.print_table(["[red]name"], [["\x1b[2J[bold]x"]])
    display.print_predictions({"predictions": ["=1+1", "-1", True]})
    printed = capsys.readouterr().out
    assert "[red]name" in printed
    assert "\\x1b[2J[bold]x" in printed
    assert printed.endswith("prediction\n'=1+1\n-1\ntrue\n")


@pytest.mark.parametrize(
    ("reply", "printed"),
    [
        ({"predictions": []}, "prediction\n"),
        ({"predictions": [0.5, -2.0]}, "prediction\n0.5\n-2.0\n"),
        (
            {"predictions": ['a,"b"', "null"], "scores": [-1.5, 2.0]},
            'prediction,score\n"a,""b""",-1.5\nnull,2.0\n',
        ),
        (
            {
                "predictions": [1, 0],
                "classes": [0, 1],
                "probabilities": [[0.25, 0.75], [1.0, 0.0]],
                "log_density": [None, -3.5],
            },
            "prediction,probability_0,probability_1,log_density\n1,0.25,0.75,\n0,1.0,0.0,-3.5\n",
        ),
    ],
)
def test_each_shape_of_reply_is_piped_as_csv(reply, printed, capsys):
    display.print_predictions(reply)
    assert capsys.readouterr().out == printed


def test_help_loads_nothing_heavy():
    script = "import sys, service.cli; print({'numpy', 'httpx', 'pydantic'} & {*sys.modules})"
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment({})
    )
    assert run.stdout == "set()\n"


def test_the_demo_trains_and_queries_a_classifier_and_a_tagger(tmp_path):
    command = [sys.executable, "-m", "service", "demo", "--exit", "--port", str(free_port())]
    settings = environment({"home": tmp_path, "warm_up": False})
    run = subprocess.run(command, capture_output=True, text=True, env=settings, timeout=280)
    assert run.returncode == 0, run.stderr
    assert "demo-wine@1" in run.stdout
    assert "from [Ghent FROM] to [San Sebastian TO] on [Friday DATE] at [9 am TIME]" in run.stdout


def test_a_null_prediction_is_not_an_empty_line(capsys):
    display.print_predictions({"predictions": [1.5, None]})
    assert capsys.readouterr().out == 'prediction\n1.5\n""\n'
