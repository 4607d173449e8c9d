"""A site's record after replays, corrections and changes of the config."""

import json
from datetime import timedelta

import pytest
from support.harness import START, StationHarness
from support.web import create_client

from weathercam.monitor.sites.rebuild import rebuild_site
from weathercam.storage.queries.observations import list_review_candidates
from weathercam.storage.repositories import observations

WEATHERS = ["clear"] * 2 + ["fog"] * 4 + ["clear"] * 3
OFFSETS = {"a": timedelta(0), "b": timedelta(seconds=40), "c": timedelta(seconds=-50)}


def configure_site(harness, site="harbour", **overrides):
    cameras = [{"name": name, "source": "frame.jpg", "site": site} | overrides.get(name, {}) for name in OFFSETS]
    harness.configure(cameras=cameras)


def replay_cameras(harness, names):
    for name in names:
        harness.run_command("replay", name, harness.write_archive(*WEATHERS, start=START + OFFSETS[name], name=name))


def export_site(harness, name="harbour"):
    return {view: harness.export_rows(view, "--camera", name) for view in ("observations", "hourly", "episodes")}


def test_replay_order_does_not_matter_and_removal_restores_the_record(harness, tmp_path, monkeypatch):
    configure_site(harness)
    replay_cameras(harness, "ac")
    two_cameras = export_site(harness)
    replay_cameras(harness, "b")
    expected = export_site(harness)
    assert [row["observed_at"][11:19] for row in expected["observations"][:2]] == ["10:00:40", "10:05:40"]
    assert [row["model"] for row in expected["observations"]] == ["site-of-3"] * len(WEATHERS)
    assert [row["weather"] for row in expected["episodes"]] == ["fog"]
    assert harness.alerts == []
    assert "harbour: rebuilt from its cameras; 0 observations" in harness.run_command("reclassify", "harbour").output

    monkeypatch.setattr(observations, "_SELECT_PAGE_END", observations._next.offset(2))
    (tmp_path / "other").mkdir()
    with StationHarness(tmp_path / "other") as other:
        configure_site(other)
        replay_cameras(other, "bca")
        assert export_site(other) == expected

    harness.run_command("replay", "b", tmp_path / "b", "--remove", "--yes")
    assert export_site(harness) == two_cameras


def test_site_is_built_for_an_existing_history(site):
    site.harness.configure(cameras=[{"name": name, "source": "frame.jpg"} for name in "ab"])
    for name in "ab":
        site.harness.observe(*WEATHERS, camera=name, start=START, confidence=0.95)
    site.configure(names=("a", "b"))
    assert rebuild_site(site.harness.station, "harbour") == len(WEATHERS)
    assert site.record == WEATHERS


def test_corrections_and_closed_months_survive_a_rebuild(site):
    site.observe("clear", 4, c="fog", d="fog")
    site.harness.run_command("correct", "harbour", "rain", "--from", "2026-01-15 10:00", "--to", "2026-01-15 10:05")
    site.harness.run_command("close", "harbour", "--month", "2026-01")
    expected = export_site(site.harness)
    site.configure(overrides={"a": {"site": "other"}, "b": {"site": "other"}})
    assert rebuild_site(site.harness.station, "harbour") == 0
    assert export_site(site.harness) == expected
    site.harness.run_command("close", "harbour", "--month", "2026-01", "--reopen")
    rebuild_site(site.harness.station, "harbour")
    assert site.record == ["rain", "fog", "fog", "fog"]


def test_removed_camera_stays_in_the_history_through_renames(site):
    site.observe("fog", 4, a="clear")
    site.configure(names=("z",), site="port")
    site.harness.run_command("rename", "a", "z")
    site.harness.run_command("rename", "harbour", "port")
    assert rebuild_site(site.harness.station, "port") == 0
    site.observe("clear", 4)
    assert site.record[:4] == ["fog"] * 4
    assert [alert[:2] for alert in site.alerts] == [("fog.started", "harbour"), ("fog.ended", "port")]


def test_site_cannot_take_over_the_record_of_a_camera(sqlite_harness):
    sqlite_harness.observe("clear")
    configure_site(sqlite_harness, site="north")
    assert "has the name of a former camera" in sqlite_harness.run_command("once", exit_code=1).output
    sqlite_harness.run_command("rename", "north", "a")
    assert sqlite_harness.station.get_camera("north").is_site
    assert [row["camera"] for row in sqlite_harness.export_rows()] == ["a"]


def test_mask_added_later_covers_the_sites_copy_of_an_image(sqlite_harness):
    configure_site(sqlite_harness)
    sqlite_harness.run_command("replay", "a", sqlite_harness.write_archive("fog"))
    configure_site(sqlite_harness, a={"mask": [[0, 0, 0.5, 1]]})
    store, ids = sqlite_harness.station.image_store, sqlite_harness.station.camera_ids
    jpeg = store.read_image(ids["harbour"], START)
    assert jpeg == store.read_image(ids["a"], START) != store.get_path(ids["harbour"], START).read_bytes()


def test_status_lists_the_site_and_replay_needs_a_camera(site):
    site.observe("clear")
    cameras = json.loads(site.harness.run_command("status", "--json", exit_code=1).stdout)["cameras"]
    assert [(item["camera"], item["weather"], item["health"]) for item in cameras][-1] == (
        "harbour",
        "clear",
        "overdue",
    )
    assert "is a site" in site.harness.run_command("replay", "harbour", site.harness.directory, exit_code=1).output


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"a": {"site": "b"}}, '"b" is the name of both a camera and a `site`'),
        ({"a": {"site": "Harbour"}}, "differ only in case"),
        ({"a": {"timezone": "Asia/Tokyo"}, "c": {"timezone": "UTC"}}, "must share one `timezone`"),
    ],
)
def test_ambiguous_site_is_rejected(sqlite_harness, overrides, message):
    configure_site(sqlite_harness, **overrides)
    assert message in sqlite_harness.run_command("status", exit_code=1).output


def test_site_page_lists_its_cameras_and_review_omits_its_images(site):
    site.observe("fog")
    site_id = site.harness.station.camera_ids["harbour"]
    page = create_client(site.harness).get(f"/cameras/{site_id}").text
    assert "Site of a, b, c, d" in page
    assert "Reference view" not in page
    with site.harness.station.database.begin_read() as connection:
        queue = list_review_candidates(connection, camera_id=None, start=None, limit=10)
    assert len(queue) == len(site.names)
    assert site_id not in {row.camera_id for row in queue}
