"""The figures of docs/training.md: `python -m benchmarks.trained CAMERA_DIRECTORY...`.

Each directory holds `frames/`, `camera.toml` (position and time zone) and `truth.csv`, whose columns are `file`,
`observed_at`, `light`, `weather`, `visibility_m` and `split`. Labels come from the rows whose split is `train`,
and figures from the daylight rows whose split is `test`.
"""

import csv
import random
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import sqlalchemy as sa

from weathercam.monitor.camera_models import registry
from weathercam.monitor.camera_models.reclassification import reclassify_history
from weathercam.monitor.camera_models.trainer import train_camera_model
from weathercam.monitor.config.loader import parse_config
from weathercam.monitor.history.replay import replay_archive
from weathercam.monitor.station import Station, open_station
from weathercam.recognition.classes import Status
from weathercam.recognition.evaluation.metrics import format_table, score_predictions
from weathercam.recognition.models.visibility import compute_fraction_within_tolerance
from weathercam.storage import timestamps
from weathercam.storage.database import tables
from weathercam.storage.repositories import labels

Row = dict[str, str]

DRAW_COUNTS = {25: 5, 100: 5, 400: 3}  # how many random sets of each size
WARM_UP_DAYS = 3
CONFIG = '[pictures]\nkeep_days = 0\n[[cameras]]\nname = "cam"\nsource = "unused"\n'  # followed by camera.toml


def load_observations(station: Station) -> dict[str, sa.Row[Any]]:
    with station.database.begin_read() as connection:
        return {
            timestamps.format_timestamp(row.observed_at): row
            for row in connection.execute(tables.observations.select())
        }


def train_on_rows(station: Station, rows: list[Row]) -> None:
    """Reset to the starter model and train on the visibility labels of `rows`, or on weather if there are none."""
    ids = {at: row.id for at, row in load_observations(station).items()}
    with station.database.begin_write() as connection:
        labels.clear_labels(connection, station.get_camera("cam").id, None, None, None)
        metres = {ids[row["observed_at"]]: int(row["visibility_m"]) for row in rows if row["visibility_m"]}
        labels.set_visibility_labels(connection, metres)
        if not metres:
            labels.set_weather_labels(connection, {ids[row["observed_at"]]: row["weather"] for row in rows})
    registry.activate_model(station, "cam", "starter")
    if rows:
        train_camera_model(station, "cam")
    reclassify_history(station, "cam")


def score_rows(station: Station, rows: list[Row]) -> dict[str, float]:
    """A frame without a prediction counts as an error."""
    observations_by_time = load_observations(station)
    labelled = [row for row in rows if row["weather"] not in ("", "snow")]
    y_pred = [observations_by_time[row["observed_at"]].weather or Status.ERROR for row in labelled]
    scores = score_predictions([row["weather"] for row in labelled], y_pred, [None] * len(labelled))
    metrics = {"balanced accuracy": scores.balanced_accuracy}
    measured = [row for row in rows if row["visibility_m"]]
    estimates = [observations_by_time[row["observed_at"]] for row in measured]
    if any(row.visibility_m for row in estimates):
        true = np.array([row["visibility_m"] for row in measured], float)
        columns = [(row.visibility_m, row.visibility_low_m, row.visibility_high_m) for row in estimates]
        metres, low, high = np.array(columns, float).T
        metrics["visibility within a factor of 1.5"] = compute_fraction_within_tolerance(metres, true)
        metrics["visibility inside its range"] = float(np.mean((low <= true) & (true <= high)))
    return metrics


def compute_learning_curve(station: Station, directory: Path) -> list[list[object]]:
    with (directory / "truth.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    contents = [hash((directory / "frames" / row["file"]).read_bytes()) for row in rows]
    distinct = [row for row, now, before in zip(rows, contents, [None, *contents], strict=False) if now != before]
    warm_up = sorted({row["observed_at"][:10] for row in rows})[:WARM_UP_DAYS]
    test = [row for row in distinct if (row["split"], row["light"]) == ("test", "day")]
    test = [row for row in test if row["observed_at"][:10] not in warm_up]
    training_rows = [row for row in rows if row["split"] == "train" and row["light"] != "night"]
    training_rows = [row for row in training_rows if row["visibility_m"] or row["weather"] not in ("", "snow")]
    samples = [
        [random.Random(seed).sample(training_rows, size) for seed in range(n)] for size, n in DRAW_COUNTS.items()
    ]
    sets: list[list[list[Row]]] = [[[]], *samples, [training_rows]]
    results = []
    for draws in sets:
        metrics = []
        for draw in draws:
            train_on_rows(station, draw)
            metrics.append(score_rows(station, test))
        results.append({name: mean(item.get(name, 0.0) for item in metrics) for name in metrics[0]})
    return [
        [f"{directory.name} ({len(training_rows)}), {name}", *(item.get(name) for item in results)]
        for name in results[-1]
    ]


@click.command(help=__doc__)
@click.argument("directories", nargs=-1, required=True, type=click.Path(path_type=Path, exists=True, file_okay=False))
def main(directories: tuple[Path, ...]) -> None:
    rows: list[list[object]] = []
    for directory in directories:
        with TemporaryDirectory() as temporary_directory:
            config_text = CONFIG + (directory / "camera.toml").read_text()
            station = open_station(parse_config(config_text, Path(temporary_directory, "config.toml")))
            replay_archive(station, "cam", directory / "frames")
            rows += compute_learning_curve(station, directory)
            station.database.close()
    headers = ["labels", "0", *map(str, DRAW_COUNTS), "all"]
    click.echo(format_table(rows, headers))


if __name__ == "__main__":
    main()
