"""The figures of docs/sites.md: `python -m benchmarks.sites CAMERA_DIRECTORY...`.

The directories are the cameras of one site, laid out as for `benchmarks.trained`. Each is replayed once. Subsets of
the cameras are then combined from the stored probabilities, by the code that the service uses.
"""

import csv
import json
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import click

from benchmarks.trained import WARM_UP_DAYS
from weathercam.monitor.camera_models.episode_metrics import AlertedEpisode, score_episodes
from weathercam.monitor.config.loader import parse_config
from weathercam.monitor.history.replay import replay_archive
from weathercam.monitor.sites.classification import SiteClassifier
from weathercam.monitor.sites.rounds import iter_rounds
from weathercam.monitor.sites.weather_alerts import collect_weather_alerts
from weathercam.monitor.station import open_station
from weathercam.monitor.tracking.camera_state import CameraState
from weathercam.recognition.classes import FOG, NO_FOG, NOT_FOG, RAIN
from weathercam.recognition.evaluation.metrics import format_table, is_ruled_out
from weathercam.recognition.models.site_combination import SiteParameters
from weathercam.recognition.models.smoothing import SmoothingState
from weathercam.storage.database.tables import ORIGIN_REBUILD
from weathercam.storage.repositories.sites import Frame, list_frames

CAMERA_COUNTS = (1, 2, 4, 12)
MAX_SUBSET_COUNT = 20  # of each size, drawn with a fixed seed
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class ReplayedSite:
    frames: list[Frame]
    labels: dict[int, str]  # by frame id; daylight frames after the warm-up only
    camera_names: dict[int, str]
    thresholds: Mapping[str, float]


@dataclass
class Simulation:
    weather: dict[int, str | None] = field(default_factory=dict)  # the site's, by the id of each frame of its round
    alerts: list[AlertedEpisode] = field(default_factory=list)
    patchy_alerts: list[AlertedEpisode] = field(default_factory=list)  # a subset of `alerts`


def replay_site(directories: Sequence[Path], data_directory: Path, warm_up_days: int) -> ReplayedSite:
    """Frames that `data_directory` already has are not classified again."""
    sections = [
        f'[[cameras]]\nname = {json.dumps(path.name)}\nsource = "unused"\n{(path / "camera.toml").read_text()}\n'
        for path in directories
    ]
    data_directory.mkdir(parents=True, exist_ok=True)
    station = open_station(parse_config("".join(sections) + "[pictures]\nkeep_days = 0\n", data_directory / "c.toml"))
    rows_by_key = {}
    for path in directories:
        replay_archive(station, path.name, path / "frames")
        for row in csv.DictReader((path / "truth.csv").read_text().splitlines()):
            rows_by_key[station.camera_ids[path.name], datetime.fromisoformat(row["observed_at"])] = row
    names = {station.camera_ids[path.name]: path.name for path in directories}
    with station.database.begin_read() as connection:
        frames = list_frames(connection, names, EPOCH, datetime.now(UTC))
    zone, labels = station.config.cameras[0].timezone, {}
    scored_dates = set(sorted({time.astimezone(zone).date() for _, time in rows_by_key})[warm_up_days:])
    for frame_id, camera_id, observation in frames:
        truth = rows_by_key.get((camera_id, observation.observed_at), {})
        is_scored = observation.observed_at.astimezone(zone).date() in scored_dates and truth.get("light") == "day"
        if is_scored and truth["weather"]:
            labels[frame_id] = NOT_FOG if truth["weather"] == NO_FOG else truth["weather"]
    return ReplayedSite(frames, labels, names, station.model.manifest.entry_thresholds)


def simulate_site(site: ReplayedSite, camera_ids: Sequence[int], parameters: SiteParameters) -> Simulation:
    classifier = SiteClassifier(site.thresholds, SmoothingState(), ORIGIN_REBUILD, parameters)
    state, simulation, start_times = CameraState(), Simulation(), dict[str, datetime]()

    def add_alert(payload: Mapping[str, object], end: datetime) -> None:
        weather, since = str(payload["weather"]), datetime.fromisoformat(str(payload["since"]))
        simulation.alerts.append(AlertedEpisode(weather, since, max(end, since + SECOND), start_times[weather]))
        if payload["patchy"]:
            simulation.patchy_alerts.append(simulation.alerts[-1])

    for site_round in iter_rounds((frame for frame in site.frames if frame.camera_id in camera_ids), EPOCH):
        result = classifier.classify_round(site_round)
        ended = state.apply_observation(result.observation, auth_backoff=None)
        for frame in site_round.frames:
            simulation.weather.setdefault(frame.id, result.observation.weather)
        for alert_type, payload in collect_weather_alerts(
            state, site_round, result, ended, site.camera_names, muted=False, parameters=parameters
        ):
            if alert_type.endswith(".started"):
                start_times[payload["weather"]] = site_round.observed_at
            else:
                add_alert(payload, datetime.fromisoformat(payload["until"]))
    for alert_state in state.alert_states.values():
        if alert_state.active_alert:
            add_alert(alert_state.active_alert, datetime.now(UTC))
    return simulation


def label_rounds(site: ReplayedSite, select: Callable[[list[str]], str]) -> list[tuple[list[Frame], str]]:
    """Return the frames of each round of all cameras that has labels, with the label that `select` picks."""
    labelled = []
    for site_round in iter_rounds(site.frames, EPOCH):
        frames = [frame for frame in site_round.frames if frame.camera_id in site_round.camera_ids]
        if labels := [site.labels[frame.id] for frame in frames if frame.id in site.labels]:
            labelled.append((frames, select(labels)))
    return labelled


def score_subset(
    rounds: Sequence[tuple[list[Frame], str]], simulation: Simulation, weather: str
) -> dict[str, float] | None:
    """A round counts if one of the subset's cameras has a frame in it. A round without weather is a miss."""
    timeline, positives, negatives = [], list[bool](), list[bool]()
    for frames, label in rounds:
        if own_frames := [frame for frame in frames if frame.id in simulation.weather]:
            timeline.append((own_frames[-1].observation.observed_at, label))
            if label == weather or is_ruled_out(weather, [label]):
                (positives if label == weather else negatives).append(simulation.weather[own_frames[-1].id] == weather)
    if not (positives and negatives):
        return None
    events = score_episodes(timeline, simulation.alerts)[weather].counts
    return {
        "rounds": len(positives),
        "recall": mean(positives),
        "false rate": mean(negatives),
        "events": events.hits + events.misses,
        "alerted": events.hits,
        "false episodes": events.false_alarms,
    }


def tabulate_camera_counts(site: ReplayedSite, weather: str, parameters: SiteParameters) -> str:
    """The site's label is the most common one of its cameras. Patchy fog is not alerted here."""
    rounds, rows = label_rounds(site, lambda labels: Counter(labels).most_common(1)[0][0]), []
    parameters, camera_ids = replace(parameters, patchy_fog_confidence=2), list(site.camera_names)
    headers: list[str] = []
    for count in sorted({min(count, len(camera_ids)) for count in CAMERA_COUNTS}):
        subsets = list(combinations(camera_ids, count))
        subsets = random.Random(0).sample(subsets, min(MAX_SUBSET_COUNT, len(subsets)))
        results = [score_subset(rounds, simulate_site(site, subset, parameters), weather) for subset in subsets]
        if scores := [result for result in results if result]:
            headers = ["cameras", "subsets", *scores[0]]
            rows.append([count, len(scores), *(f"{mean(score[key] for score in scores):.3f}" for key in scores[0])])
    return format_table(rows, headers) if rows else f"The labels do not have both {weather} and its absence"


def tabulate_patchy_fog(site: ReplayedSite, parameters: SiteParameters) -> str:
    """An event is fog on any camera in two or more consecutive rounds. A false alert has fog on none."""
    rounds = label_rounds(site, lambda labels: FOG if FOG in labels else NOT_FOG)
    timeline, rows = [(frames[-1].observation.observed_at, label) for frames, label in rounds], []
    for name, variant in {"off": replace(parameters, patchy_fog_confidence=2), "on": parameters}.items():
        simulation = simulate_site(site, list(site.camera_names), variant)
        if not (scores := score_episodes(timeline, simulation.alerts).get(FOG)):
            return "There is no fog, labelled or alerted"
        alerts, counts = [alert for alert in simulation.alerts if alert.weather == FOG], scores.counts
        fog_times = [time for time, label in timeline if label == FOG]
        covered_count = sum(any(alert.start <= time <= alert.end for alert in alerts) for time in fog_times)
        events, coverage = f"{counts.hits} of {counts.hits + counts.misses}", f"{covered_count} of {len(fog_times)}"
        rows.append([name, events, coverage, len(alerts), len(simulation.patchy_alerts), counts.false_alarms])
    return format_table(
        rows, ["patchy rule", "events alerted", "fog rounds under an alert", "alerts", "patchy", "false"]
    )


def parse_assignments(assignments: Sequence[str]) -> dict[str, float]:
    return {name: json.loads(value) for name, _, value in (assignment.partition("=") for assignment in assignments)}


@click.command()
@click.argument("directories", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--weather", default=RAIN, show_default=True, help="The class to score by number of cameras.")
@click.option("--store", type=click.Path(path_type=Path), help="Keep the replay here, for later calls with one model.")
@click.option(
    "--set", "overrides", multiple=True, help=f"NAME=VALUE for {[item.name for item in fields(SiteParameters)]}"
)
@click.option("--threshold", "thresholds", multiple=True, help="CLASS=VALUE, in place of the model's entry threshold.")
@click.option("--warm-up-days", default=WARM_UP_DAYS, show_default=True, help="The first dates, which are not scored.")
def main(
    *,
    directories: tuple[Path, ...],
    weather: str,
    store: Path | None,
    overrides: tuple[str, ...],
    thresholds: tuple[str, ...],
    warm_up_days: int,
) -> None:
    """Score DIRECTORIES as one site: by number of cameras, and with and without the rule for patchy fog."""
    with TemporaryDirectory() as temporary_directory:
        site = replay_site(directories, store or Path(temporary_directory), warm_up_days)
    site = replace(site, thresholds={**site.thresholds, **parse_assignments(thresholds)})
    parameters = SiteParameters(**parse_assignments(overrides))  # type: ignore[arg-type]
    click.echo(f"{tabulate_camera_counts(site, weather, parameters)}\n\n{tabulate_patchy_fog(site, parameters)}")


if __name__ == "__main__":
    main()
