"""The command that classifies single images."""

import json
import sys
from pathlib import Path

import click

from weathercam.monitor.errors import StationError
from weathercam.recognition.classes import Status


@click.command("classify")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.option("--explain", is_flag=True, help="Show the path through the tree, and the most influential features.")
@click.option(
    "--model", "saved_file", type=click.Path(path_type=Path), help="Use a method that `evaluate --save` wrote."
)
def classify_images(images: tuple[str, ...], as_json: bool, explain: bool, saved_file: Path | None) -> None:
    """Print the weather in each image. Needs no config.

    A file that cannot be read gets the status `error`; the rest are still classified, and the exit code is 1.
    """
    from tqdm import tqdm

    from weathercam.monitor.common.concurrency import map_in_parallel
    from weathercam.monitor.station import load_pretrained_model
    from weathercam.recognition.evaluation.methods import Method
    from weathercam.recognition.imaging.decoding import ImageError
    from weathercam.recognition.inference import (
        CONFIDENCE_DIGITS,
        RecognitionResult,
        check_image_quality,
        classify_image,
    )
    from weathercam.recognition.models.pretrained import ModelError
    from weathercam.recognition.picture import read_picture

    if saved_file and explain:
        raise click.UsageError("--explain describes the starter model, so it cannot be combined with --model")
    pretrained = load_pretrained_model()
    try:
        method = Method.load(saved_file, pretrained) if saved_file else None
    except ModelError as error:
        raise StationError(str(error)) from error

    def classify_file(path: str) -> RecognitionResult:
        try:
            image = read_picture(path)
        except ImageError as error:
            return RecognitionResult(Status.ERROR, str(error))
        if not method:
            return classify_image(image, pretrained)
        if (quality := check_image_quality(image, pretrained)).status != Status.OK:
            return RecognitionResult(quality.status, quality.reason)
        prediction = method.classify(image)
        confidence = prediction.confidence and round(prediction.confidence, CONFIDENCE_DIGITS)
        return RecognitionResult(Status.OK, weather=prediction.weather, confidence=confidence)

    has_failed = False
    # On a terminal the results themselves show progress.
    progress = tqdm(images, unit=" images", delay=2, disable=sys.stdout.isatty())
    for path, result in zip(progress, map_in_parallel(classify_file, images), strict=True):
        has_failed |= result.status == Status.ERROR
        details = {}
        if explain and result.weather and result.vector is not None:
            details["explanation"] = pretrained.explain(result.vector, result.weather)
        if as_json:
            fields = {"status": result.status, "weather": result.weather, "confidence": result.confidence}
            click.echo(json.dumps({"file": path, **fields, "reason": result.reason, **details}))
        else:
            outcome = (result.weather or result.status) + (f" ({result.confidence:.0%})" if result.confidence else "")
            line = ": ".join(filter(None, [click.format_filename(path), outcome, result.reason]))
            click.echo("\n".join([line, *details.values()]))
    if has_failed:
        raise SystemExit(1)
