import re

import pytest
from support.harness import NORTH
from support.web import create_client, get_time_minutes_ago

from weathercam.monitor.web.wall import count_rows


@pytest.mark.parametrize(
    ("group_sizes", "expected"),
    [([], 0), ([1] * 9, 3), ([3, 1, 2, 2], 2), ([3, 2, 3], 3), ([3, 2, 1, 2], 2), ([1, 6, 1], 2), ([2, 7], 3)],
)
def test_rows_of_a_grid_with_four_columns(group_sizes, expected):
    assert count_rows(group_sizes, column_count=4) == expected


def test_cameras_stay_with_their_site_which_sorts_by_its_worst_camera(sqlite_harness):
    sites = {"a": "airport", "b": "harbour", "c": None, "d": "airport", "e": "harbour", "f": None}
    cameras = [NORTH | {"name": name} | ({"site": site} if site else {}) for name, site in sites.items()]
    sqlite_harness.configure(cameras=cameras)
    sqlite_harness.observe("error", camera="e", start=get_time_minutes_ago(1))
    sqlite_harness.observe("fog", "fog", "fog", camera="f", start=get_time_minutes_ago(11))

    def list_headings(path):
        return re.findall(r">(\w+)</a>\s*</h2>", create_client(sqlite_harness).get(path).text)

    assert list_headings("/") == ["f", "harbour", "e", "b", "airport", "a", "d", "c"]
    assert list_headings("/?q=AIRPORT") == ["airport", "a", "d"]
