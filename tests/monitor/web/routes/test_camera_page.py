"""Frame selection, the calendar and the downloads on a camera's page."""

import re
from datetime import timedelta
from html import unescape

import pytest
from support.harness import NORTH, START
from support.web import create_client, extract_text
from werkzeug.http import parse_options_header


@pytest.mark.parametrize(
    ("at", "expected_time"), [("10:05:02", "10:05:00"), ("10:09:58", "10:10:00"), ("23:59:00", "10:20:00")]
)
def test_nearest_frame_of_the_day_is_selected(sqlite_harness, at, expected_time):
    sqlite_harness.observe(*["clear"] * 5)
    sqlite_harness.observe("clear", start=START + timedelta(hours=14))
    text = extract_text(create_client(sqlite_harness).get(f"/cameras/1?at=2026-01-15T{at}Z"))
    assert f"15 Jan 2026, {expected_time} UTC" in text


def test_calendar_shows_amount_of_fog_and_rain(sqlite_harness):
    for day, weather, end in [(15, "fog", "09:57"), (16, "fog", "10:45"), (17, "rain", "13:00")]:
        span = ("--from", f"2026-01-{day} 08:00", "--to", f"2026-01-{day} {end}")
        sqlite_harness.run_command("correct", "north", weather, *span)
    page = create_client(sqlite_harness).get("/cameras/1").text
    bars = re.findall(r'amount-bar (\w+)[^>]+width="([\d.]+)"', page)
    assert bars == [("fog", "7.02"), ("fog", "9.9"), ("rain", "18.0")]
    assert re.findall(r'class="amount"[^>]+>([\d.]+)', page) == ["1.9", "2.8", "5.0"]


def test_downloads_are_named_after_the_camera_and_the_page_links_to_the_return(sqlite_harness):
    sqlite_harness.configure(cameras=[NORTH | {"name": "码头"}])
    sqlite_harness.observe("fog", camera="码头")
    client = create_client(sqlite_harness)
    page_url, csv_url, *_ = map(unescape, re.findall(r'href="([^"]+/report\.[^"]+)"', client.get("/cameras/1").text))
    assert "码头: January 2026" in extract_text(client.get(page_url))
    for url, expected_name in [
        (csv_url, "码头-return-2026-01.csv"),
        ("/cameras/1/download?view=monthly&from=2026-01-01&to=", "码头-monthly-2026-01-01.csv"),
    ]:
        response = client.get(url, follow_redirects=True)
        assert parse_options_header(response.headers["Content-Disposition"])[1]["filename"] == expected_name
        assert "\n码头,2026-01" in response.text.replace('"', "")


def test_reversed_download_dates_are_reported_on_the_form(sqlite_harness):
    client = create_client(sqlite_harness)
    response = client.get("/cameras/1/download?view=daily&from=2026-02-01&to=2026-01-01", follow_redirects=True)
    assert "The first day (2026-02-01) is later than the last day (2026-01-01)" in extract_text(response)
    assert 'value="2026-02-01"' in response.text
