"""The command that builds a pretrained model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from training.classifiers.samples import extract_samples
from training.dataset import Camera, assign_folds, read_dataset, select_training_frames
from training.evaluation.leave_one_out import format_site_scores
from training.model_files import create_extractor, write_model
from training.network.heads import fit_heads
from training.synthesis.cache import write_samples
from training.synthesis.sampler import GROUP_SIZE
from weathercam.recognition.models.pretrained import PretrainedModel

FOLD_COUNT = 4
DIRECTORY = click.Path(file_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("data_directory", metavar="DATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output_directory", metavar="OUTPUT", type=DIRECTORY)
@click.option("--photos", "photo_sets", multiple=True, default=("web", "travel"), help="Sets in DATA/photos to use.")
@click.option(
    "--network",
    "network_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use this network, which must not have learned from DATA, and fit only the trees.",
)
@click.option(
    "--leave-one-out", "held_out_directory", type=DIRECTORY, help="Also write each fold's model here, and score it."
)
@click.option(
    "--work-directory", type=DIRECTORY, help="Holds the stages that a rerun resumes from.  [default: OUTPUT.work]"
)
@click.option("--samples", "sample_count", default=57_600, type=click.IntRange(GROUP_SIZE), help="Training images.")
@click.option("--seed", default=0)
def main(
    data_directory: Path,
    output_directory: Path,
    photo_sets: tuple[str, ...],
    network_file: Path | None,
    held_out_directory: Path | None,
    work_directory: Path | None,
    sample_count: int,
    seed: int,
) -> None:
    """Learn from the cameras and photos in DATA, and write a model directory to OUTPUT."""
    cameras = read_dataset(data_directory, photo_sets)
    if not any(camera.is_fixed for camera in cameras):
        raise click.UsageError(f"no file matches {data_directory}/cameras/*/truth.csv")
    folds = assign_folds(cameras, FOLD_COUNT)
    graphs: Mapping[int | None, bytes]
    if network_file:
        graphs = dict.fromkeys([None, *folds.values()], network_file.read_bytes())
    else:
        work_directory = work_directory or Path(f"{output_directory}.work")
        selected = select_training_frames(cameras)
        write_samples(selected, work_directory, group_count=sample_count // GROUP_SIZE, seed=seed)
        graphs = _train_networks(selected, folds, work_directory)

    # A network is overconfident on the cameras that it learned from, so the trees see each camera through the
    # network of its own fold.
    extractors = {fold: create_extractor(graphs[fold]) for fold in set(folds.values())}
    samples = [
        sample
        for index, camera in enumerate(tqdm(cameras, "cameras", mininterval=20))
        for sample in extract_samples(camera, extractors[folds[camera.name]], np.random.default_rng([seed, index]))
    ]
    write_model(output_directory, graphs[None], samples)
    if held_out_directory:
        models = {}
        for fold in extractors:
            directory = held_out_directory / f"fold-{fold}"
            write_model(directory, graphs[fold], [sample for sample in samples if folds[sample.camera] != fold])
            models[fold] = PretrainedModel.load(directory)
        for name, fold in folds.items():
            (held_out_directory / name).unlink(missing_ok=True)
            (held_out_directory / name).symlink_to(f"fold-{fold}")
        click.echo(format_site_scores(samples, {name: models[fold] for name, fold in folds.items()}))


def _train_networks(
    cameras: Sequence[Camera], folds: Mapping[str, int], work_directory: Path
) -> dict[int | None, bytes]:
    """Return the graph that was trained without each fold, and under None the one trained on every camera."""
    paths = {None: work_directory / "all.onnx"} | {
        fold: work_directory / f"fold-{fold}.onnx" for fold in sorted(folds.values())
    }
    if missing := {fold: path for fold, path in paths.items() if not path.exists()}:
        from training.network.export import export_network  # only this step needs torch
        from training.network.pipeline import load_feature_set

        feature_set = load_feature_set(work_directory, cameras)
        for fold, path in tqdm(missing.items(), "networks"):
            indices = [index for index, camera in enumerate(cameras) if folds[camera.name] != fold]
            path.write_bytes(export_network(fit_heads(feature_set, indices)))
    return {fold: path.read_bytes() for fold, path in paths.items()}


if __name__ == "__main__":
    main()
