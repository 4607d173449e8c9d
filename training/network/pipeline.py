"""Runs the backbone and the teacher, on a GPU if there is one. Each result is saved, so an interrupted run resumes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from training.dataset import Camera, Frame, list_daylight_frames
from training.image_ops import HEIGHT, WIDTH, ByteImage
from training.network.backbone import compute_features
from training.network.heads import FeatureSet
from training.network.teacher import compute_teacher_embeddings
from training.synthesis.cache import IMAGES_FILE, TARGETS_FILE
from weathercam.recognition.imaging.transforms import resize_image
from weathercam.recognition.picture import read_picture

BATCH_SIZE = 16


def load_feature_set(work_directory: Path, cameras: Sequence[Camera]) -> FeatureSet:
    """Return the features of the daylight frames of `cameras`, and of the samples in `work_directory`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def load_or_compute(
        name: str,
        compute: Callable[[Iterable[ByteImage], torch.device], NDArray[np.float16]],
        batches: Iterable[ByteImage],
    ) -> NDArray[np.float16]:
        path, partial_path = work_directory / f"{name}.npy", work_directory / "partial.npy"
        if not path.exists():
            np.save(partial_path, compute(tqdm(batches, name, mininterval=20), device))
            partial_path.replace(path)
        return np.asarray(np.load(path))

    frames, targets = list_daylight_frames(cameras), np.load(work_directory / TARGETS_FILE)
    groups = np.load(work_directory / IMAGES_FILE, mmap_mode="r")
    return FeatureSet(
        cameras,
        frame_features=load_or_compute("frame-features", compute_features, _read_batches(frames)),
        teacher_embeddings=load_or_compute("teacher", compute_teacher_embeddings, _read_batches(frames)),
        sample_features=load_or_compute("sample-features", compute_features, groups).reshape(*targets.shape, -1),
        targets=targets,
    )


def _read_batches(frames: Sequence[Frame]) -> Iterator[ByteImage]:
    for batch in batched(frames, BATCH_SIZE, strict=False):
        yield np.stack([resize_image(read_picture(frame.path).pixels, WIDTH, HEIGHT) for frame in batch])
