"""Arranges camera statuses for the Now page: grouped by site, by priority, and in a grid that fits one screen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby, product
from math import ceil
from typing import NamedTuple

from weathercam.monitor.status.cameras import CameraHealth, CameraStatus
from weathercam.recognition.classes import FAIR_WEATHER

MAX_DETAILED_CARDS = 8  # more are shown as compact tiles
COMPACT_COLUMN_COUNTS = range(4, 15)  # wall.css has a rule for each
GRID_ASPECT_RATIO = 2.1  # width / height of the area below the header, on a 16:9 screen
TILE_ASPECT_RATIO = 1.1  # the minimum width / height at which a tile gains from more height
FAULT_PRIORITIES = (CameraHealth.DOWN, CameraHealth.FAILING, CameraHealth.OVERDUE)


class GridSpan(NamedTuple):
    rows: int
    columns: int


@dataclass(frozen=True)
class CardGroup:
    """The cameras of one site that are on this page, or a single camera that has no site."""

    site: CameraStatus | None
    cameras: list[CameraStatus]
    span: GridSpan


@dataclass(frozen=True)
class WallLayout:
    groups: list[CardGroup]
    column_count: int
    is_compact: bool


def sort_cameras(cameras: Sequence[CameraStatus], sites: dict[str, CameraStatus]) -> list[CameraStatus]:
    """Sort by priority, keeping each site's cameras together at the priority of the site or its first camera."""
    site_priorities = {name: get_priority(site) for name, site in sites.items()}
    for camera in cameras:
        if camera.site in site_priorities:
            site_priorities[camera.site] = min(site_priorities[camera.site], get_priority(camera))

    def get_sort_key(camera: CameraStatus) -> tuple[object, ...]:
        priority, site = get_priority(camera), camera.site or ""
        return (
            site_priorities.get(site, priority),
            not site,
            _pad_numbers(site),
            site,
            priority,
            _pad_numbers(camera.name),
        )

    return sorted(cameras, key=get_sort_key)


def build_layout(cameras: Sequence[CameraStatus], sites: dict[str, CameraStatus]) -> WallLayout:
    """Group `cameras`, which `sort_cameras` has sorted, and choose the number of desktop columns."""
    runs = groupby(cameras, key=lambda camera: camera.site if camera.site in sites else camera.name)
    members = {name: list(run) for name, run in runs}
    sizes, is_compact = [len(run) for run in members.values()], len(cameras) > MAX_DETAILED_CARDS

    def compute_tile_size(column_count: int) -> float:
        return min(GRID_ASPECT_RATIO / column_count, TILE_ASPECT_RATIO / count_rows(sizes, column_count))

    if is_compact:
        column_count = max(COMPACT_COLUMN_COUNTS, key=compute_tile_size)
    else:
        column_count = min(range(min(len(cameras) or 1, 3), 5), key=partial(count_rows, sizes))
    groups = [CardGroup(sites.get(name), run, _compute_span(len(run), column_count)) for name, run in members.items()]
    return WallLayout(groups, column_count, is_compact)


def count_rows(group_sizes: Sequence[int], column_count: int) -> int:
    """Return the rows that CSS `grid-auto-flow: dense` uses: each group takes the first rectangle that is free."""
    occupied: set[tuple[int, int]] = set()
    first_free_row = 0
    for size in group_sizes:
        while all((first_free_row, column) in occupied for column in range(column_count)):
            first_free_row += 1
        span = _compute_span(size, column_count)
        rectangles = (
            set(product(range(top, top + span.rows), range(left, left + span.columns)))
            for top in count(first_free_row)
            for left in range(column_count - span.columns + 1)
        )
        occupied |= next(filter(occupied.isdisjoint, rectangles))
    return max((row + 1 for row, _ in occupied), default=0)


def _pad_numbers(name: str) -> str:
    """Return a sort key that puts "gate 2" before "Gate 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(10), name.casefold())


def _compute_span(size: int, column_count: int) -> GridSpan:
    row_count = ceil(size / column_count)
    return GridSpan(row_count, ceil(size / row_count))


def get_priority(status: CameraStatus) -> tuple[bool, bool, int, bool]:
    """Lower sorts first: open episodes, then faults, then weather that is not yet an episode. Retired sorts last."""
    fault_index = (*FAULT_PRIORITIES, status.health).index(status.health)
    weather = status.latest and status.latest.weather
    return (
        status.health == CameraHealth.RETIRED,
        not status.episodes,
        fault_index,
        not weather or weather in FAIR_WEATHER,
    )
