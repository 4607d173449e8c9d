"""`evaluate` on labelled directories, and `classify --model`."""

import json

import pytest
from click.testing import CliRunner
from PIL import Image
from support.images import encode_jpeg, load_scene, write_labelled_directory

from weathercam.monitor.cli.main import cli


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_labelled_directory(tmp_path / "photos")
    return lambda line: CliRunner().invoke(cli, line, catch_exceptions=False)


def test_the_command_offers_every_method(run_cli):
    results = json.loads(run_cli("evaluate photos --train photos --method all --json").stdout)
    assert list(results) == ["default", "li2014", "yan2009", "yan2009-one-vs-all"]
    assert [result["accuracy"] for result in results.values()] == [1] * 4


def test_methods_are_compared_with_no_config(run_cli):
    results = json.loads(run_cli("evaluate photos -m default -m LI2014 --json --plot scores.png").stdout)
    assert results["default"]["protocol"] == "the starter model"
    assert results["li2014"]["protocol"].startswith("cross-validated")
    assert results["li2014"]["confusion"] == {"clear": {"clear": 5, "fog": 0}, "fog": {"clear": 0, "fog": 5}}
    with Image.open("scores.png") as plot:
        assert plot.width > plot.height > 500


def test_a_comparison_ends_with_the_methods_side_by_side(run_cli):
    heading, default, li2014 = run_cli("evaluate photos -m default -m li2014").stdout.splitlines()[-3:]
    assert (heading, default[:9], li2014) == ("Balanced accuracy", "default  ", "li2014   1.000")


def test_a_saved_method_classifies_after_the_night_test(run_cli, tmp_path):
    write_labelled_directory(tmp_path / "own", classes=("dry", "smoke"), seed=9)
    (tmp_path / "dark.jpg").write_bytes(encode_jpeg(load_scene() * 0.1))
    assert "trained on own" in run_cli("evaluate photos -m yan2009 --train own --save mine.npz").stdout
    output = run_cli("classify --model mine.npz photos/FOG/0.JPG dark.jpg").stdout
    assert output == "photos/FOG/0.JPG: smoke\ndark.jpg: night\n"
    assert "balanced accuracy 1.000" in run_cli("evaluate own --model mine.npz").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate photos/FOG", "no images in class directories"),
        ("evaluate photos -m all --save x", "keeps one method"),
        ("evaluate photos --plot scores.txt", ".png"),
        ("evaluate photos --save nowhere/x", "directory nowhere does not exist"),
        ("evaluate photos -m yan2009 --region 10 20 300 400", "fractions of the frame"),
        ("evaluate photos --model absent.npz", "absent.npz: No such file"),
        ("classify --model photos/FOG/0.JPG photos/FOG/0.JPG", "not a saved method"),
    ],
)
def test_errors_name_their_cause(run_cli, line, cause):
    result = run_cli(line)
    assert result.exit_code != 0
    assert cause in result.stderr
