"""The command that scores methods against labels."""

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import config_option, get_config_path, load_current_config, with_day_range
from weathercam.monitor.errors import StationError
from weathercam.recognition.evaluation import METHOD_NAMES

if TYPE_CHECKING:
    from weathercam.recognition.evaluation.benchmark import Result
    from weathercam.recognition.evaluation.metrics import Scores
    from weathercam.recognition.imaging.transforms import Box

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
DIRECTORY_TYPE = click.Path(path_type=Path, exists=True, file_okay=False)
FILE_TYPE = click.Path(path_type=Path, dir_okay=False)


def _validate_output_path(_: click.Context, option: click.Parameter, file: Path | None) -> Path | None:
    """Reject an output path that cannot be written, before the evaluation starts."""
    if file and not file.parent.is_dir():
        raise click.BadParameter(f"directory {file.parent} does not exist")
    if file and option.name == "plot" and file.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(f"the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    return file


@click.command("evaluate")
@click.argument("target", metavar="DIRECTORY|CAMERA", required=False)
@click.option("--camera", help="Verify this camera's model in service against its labels.")
@with_day_range
@click.option(
    "--method",
    "-m",
    "methods",
    multiple=True,
    type=click.Choice([*METHOD_NAMES, "all"], case_sensitive=False),
    help="May be repeated, to compare.  [default: default]",
)
@click.option("--train", "train_on", type=DIRECTORY_TYPE, help="Train each method on this labelled directory first.")
@click.option("--model", "saved_files", multiple=True, type=FILE_TYPE, help="Score a method that --save wrote.")
@click.option("--region", type=float, nargs=4, metavar="L T R B", help="yan2009's road, in fractions of the frame.")
@click.option(
    "--save",
    type=FILE_TYPE,
    callback=_validate_output_path,
    help="Keep the method, trained on --train or else on DIRECTORY.",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object; for a directory, by method.")
@click.option(
    "--plot", type=FILE_TYPE, callback=_validate_output_path, help="Draw the results into a .png, .svg or .pdf file."
)
@config_option
def evaluate_accuracy(
    target: str | None,
    camera: str | None,
    first_day: date | None,
    last_day: date | None,
    methods: tuple[str, ...],
    train_on: Path | None,
    saved_files: tuple[Path, ...],
    region: Box | None,
    save: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Score methods on labelled images: confusion matrix, recall, POD, FAR, CSI and bias.

    DIRECTORY has a subdirectory for each class, such as fog/ and clear/, and no config is needed. Without --train,
    `default` is the starter model and the papers' methods are cross-validated, keeping neighbouring files together.

    A CAMERA is verified by class, month and episode, on days that its model did not learn from.
    """
    if bool(target) == bool(camera):
        raise click.UsageError("specify one DIRECTORY or one CAMERA")
    if target and _is_camera_name(target):
        camera = target
    if camera:
        if set(methods) - {"default"} or train_on or saved_files or region or save:
            raise click.UsageError("a camera is evaluated with its active model; other methods need a DIRECTORY")
        scores = _evaluate_camera(camera, first_day, last_day, as_json)
    else:
        if first_day or last_day:
            raise click.UsageError("--from and --to apply only to a camera")
        names = METHOD_NAMES if "all" in methods else methods or (() if saved_files else ("default",))
        if saved_files and (train_on or save):
            raise click.UsageError("--model is already trained, so it cannot be combined with --train or --save")
        if save and len(names) > 1:
            raise click.UsageError("--save keeps one method; choose it with --method")
        results = _compare_methods(Path(str(target)), names, saved_files, train_on, region, save)
        _print_results(results, as_json)
        scores = {name: result.scores for name, result in results.items()}
    if plot and scores:
        from weathercam.recognition.evaluation import plots

        plots.plot(scores, plot)


def _is_camera_name(target: str) -> bool:
    """A camera's name takes precedence over a directory of the same name, which is probably its source."""
    if not Path(target).is_dir():
        if not get_config_path().exists():
            raise StationError(f'"{target}" is not a directory, and no {get_config_path()} exists to define a camera')
        return True
    with suppress(StationError):
        return any(camera.name == target for camera in load_current_config().cameras)
    return False


def _evaluate_camera(name: str, first_day: date | None, last_day: date | None, as_json: bool) -> dict[str, Scores]:
    """Print the camera's verification and return the scores to plot."""
    from weathercam.monitor.camera_models.verification import verify_camera
    from weathercam.monitor.camera_models.verification_report import format_verification, serialize_verification
    from weathercam.monitor.station import open_station

    station = open_station(load_current_config(), register=False)
    with closing(station.database):
        result = verify_camera(station, name, first_day, last_day)
    click.echo(json.dumps(serialize_verification(result)) if as_json else format_verification(result))
    return {name: result.scores} if result.scores else {}


def _compare_methods(
    directory: Path,
    names: Sequence[str],
    saved_files: Sequence[Path],
    train_on: Path | None,
    region: Box | None,
    output_path: Path | None,
) -> dict[str, Result]:
    """Return the results by method name, followed by those of `saved_files` by file name."""
    from weathercam.monitor.station import load_pretrained_model
    from weathercam.recognition import Method, compare, train
    from weathercam.recognition.baselines.yan2009 import DEFAULT_REGION
    from weathercam.recognition.datasets.image_directory import DatasetError
    from weathercam.recognition.models.pretrained import ModelError

    pretrained = load_pretrained_model()
    try:
        methods = {name: Method(name, region or DEFAULT_REGION, pretrained) for name in names}
        methods |= {str(file): Method.load(file, pretrained) for file in saved_files}
        results = compare(list(methods.values()), directory, train_on, retrain=output_path is not None)
        if output_path:
            (results[0].method if train_on else train(results[0].method, directory)).save(output_path)
    except (DatasetError, ModelError) as error:
        raise StationError(str(error)) from error
    return dict(zip(methods, results, strict=True))


def _print_results(results: dict[str, Result], as_json: bool) -> None:
    from weathercam.recognition.evaluation.metrics import format_table

    if as_json:
        by_name = {name: {"protocol": result.protocol} | result.scores.to_json() for name, result in results.items()}
        click.echo(json.dumps(by_name))
        return
    click.echo("\n\n".join(f"{name} ({result.protocol})\n{result.scores}" for name, result in results.items()))
    if len(results) > 1:
        rows = [(name, result.scores.balanced_accuracy) for name, result in results.items()]
        click.echo(f"\nBalanced accuracy\n{format_table(rows)}")
