"""Writes the training samples to disk once, so that the teacher and every fold's network read the same images."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from training.dataset import Camera
from training.image_ops import HEIGHT, WIDTH
from training.synthesis.sampler import GROUP_SIZE, GroupSampler

IMAGES_FILE, TARGETS_FILE = "images.npy", "targets.npy"
_sampler: GroupSampler


def write_samples(cameras: Sequence[Camera], cache_directory: Path, *, group_count: int, seed: int) -> None:
    """Write IMAGES_FILE and then TARGETS_FILE, unless an earlier run completed both."""
    if (cache_directory / TARGETS_FILE).exists():
        return
    cache_directory.mkdir(parents=True, exist_ok=True)
    shape = (group_count, GROUP_SIZE, HEIGHT, WIDTH, 3)
    np.lib.format.open_memmap(cache_directory / IMAGES_FILE, "w+", np.uint8, shape)
    with ProcessPoolExecutor(initializer=_initialize_worker, initargs=(cameras,)) as pool:
        results = pool.map(partial(_write_group, cache_directory, seed), range(group_count), chunksize=16)
        targets = np.stack(list(tqdm(results, "samples", group_count, mininterval=20)))
    np.save(cache_directory / TARGETS_FILE, targets)


def _initialize_worker(cameras: Sequence[Camera]) -> None:
    global _sampler
    _sampler = GroupSampler(cameras)


def _write_group(cache_directory: Path, seed: int, group_index: int) -> NDArray[Any]:
    images, targets = _sampler.draw_group(np.random.default_rng([seed, group_index]))
    header_size = np.load(cache_directory / IMAGES_FILE, mmap_mode="r").offset
    with (cache_directory / IMAGES_FILE).open("r+b") as file:
        file.seek(header_size + group_index * images.nbytes)
        file.write(images.data)
    return targets
