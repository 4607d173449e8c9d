import os
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads, as in the product

PARTS = ("frame", "commands", "round", "sites", "rtsp", "idle", "replay", "video", "year", "size", "month", "history")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--frames", type=click.Path(exists=True, path_type=Path), help="Real 1080p JPEGs; else simulated ones.")
@click.option("--postgres", envvar="WEATHERCAM_TEST_POSTGRES", help="A server on which to make a scratch database.")
@click.option("--millions", default=10, show_default=True, help="Rows in the largest history.")
def main(parts: tuple[str, ...], frames: Path | None, postgres: str | None, millions: int) -> None:
    """Measure PARTS, by default all."""
    from benchmarks.speed import archive, frame, history, images, record, service, video

    jpegs = images.load_full_hd_jpegs(frames)
    benchmarks: dict[str, Callable[[Path], Iterator[str]]] = {
        "frame": lambda directory: frame.benchmark_inference(jpegs),
        "commands": lambda directory: service.benchmark_commands(directory, jpegs),
        "round": lambda directory: service.benchmark_large_round(directory, jpegs, camera_count=3000),
        "sites": lambda directory: service.benchmark_large_round(directory, jpegs, camera_count=1000, site_count=100),
        "idle": lambda directory: service.benchmark_idle_service(directory, jpegs),
        "replay": lambda directory: archive.benchmark_replay(directory, jpegs),
        "rtsp": lambda directory: video.benchmark_rtsp_round(directory, max(jpegs, key=len)),
        "video": lambda directory: video.benchmark_video_replay(directory, max(jpegs, key=len)),
        "size": record.benchmark_database_size,
        "month": record.benchmark_site_month,
        "year": archive.benchmark_camera_year,
        "history": lambda directory: history.benchmark_histories(directory, postgres, millions),
    }
    for part in parts or PARTS:
        with TemporaryDirectory() as directory:
            for line in benchmarks[part](Path(directory)):
                click.echo(f"{part:9}{line}")


main()
