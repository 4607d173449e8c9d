"""`labels fetch` against a loopback server that behaves as the Mesonet's asos.py is documented to."""

from datetime import datetime, timedelta
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import pytest
from support.cameras import HttpCamera, make_response
from support.harness import START
from support.servers import find_free_port

from weathercam.monitor.labels.readers import mesonet

REPORTS = {
    ("CYVR", "2026-01-15 09:50"): "CYVR 150950Z 00000KT 1/4SM FG VV001 05/05 A2992",
    ("CYVR", "2026-01-15 16:00"): "CYVR 151600Z 00000KT 15SM FEW030 05/05 A2992",
    ("CYVR", "2028-03-25 10:15"): "CYVR 251015Z 09010KT 3SM -RA BR OVC008 05/05 A2992",
    ("SEA", "2026-01-15 09:53"): "KSEA 150953Z 00000KT 10SM BKN030 05/05 A2992",
}


def serve_reports(request):
    query = parse_qs(urlsplit(request.path).query)
    start, end = (datetime.fromisoformat(query[name][0]) for name in ("sts", "ets"))
    lines = [",".join(["station", "valid", *query["data"]])]
    for (station, valid), metar in REPORTS.items():
        if station in query["station"] and start <= datetime.fromisoformat(f"{valid}Z") < end:
            lines.append(",".join([station, valid, *(metar if name == "metar" else "M" for name in query["data"])]))
    make_response("\n".join([*lines, ""]).encode())(request)


@pytest.fixture
def sleep_durations(monkeypatch):
    sleep_durations = []
    monkeypatch.setattr(mesonet, "sleep", sleep_durations.append)
    return sleep_durations


@pytest.fixture
def run_fetch(sqlite_harness, sleep_durations):
    sqlite_harness.observe("clear")

    def run_fetch(url, station_id="CYVR", exit_code=0):
        result = sqlite_harness.run_command(
            "labels", "fetch", "north", "--station", station_id, "--url", url, exit_code=exit_code
        )
        return result.output, sqlite_harness.query("SELECT label, label_visibility_m FROM observations ORDER BY id")

    return run_fetch


def test_history_is_fetched_in_yearly_rate_limited_requests(sqlite_harness, run_fetch, sleep_durations):
    sqlite_harness.observe("clear", start=START + timedelta(days=800))
    with HttpCamera(serve_reports) as server:
        assert run_fetch(server.url, "cyvr")[1] == [("fog", 402), ("rain", 4828)]
    queries = [parse_qs(urlsplit(path).query) for path in server.paths]
    assert [previous["ets"] == current["sts"] for previous, current in pairwise(queries)] == [True, True]
    assert [seconds > 1 for seconds in sleep_durations] == [True, True]


def test_us_airport_is_found_by_icao_code(run_fetch):
    with HttpCamera(serve_reports) as server:
        assert run_fetch(server.url, "KSEA")[1] == [("overcast", 16093)]


def test_transient_errors_are_retried_with_exponential_backoff(run_fetch, sleep_durations):
    with HttpCamera(503, 429, serve_reports) as server:
        assert run_fetch(server.url)[1] == [("fog", 402)]
    assert sleep_durations == pytest.approx([2.2, 4.4])


@pytest.mark.parametrize(
    ("response", "station_id", "cause", "request_count"),
    [
        (503, "CYVR", "HTTP 503", mesonet.MAX_ATTEMPTS),
        (422, "CYVR", "HTTP 422", 1),
        (b"<html>Sign in to the Wi-Fi</html>", "CYVR", "Sign in", 1),
        (serve_reports, "YVR", "four-letter ICAO code", 1),
        (serve_reports, "CYVR&network=all", "not an airport code", 0),
    ],
)
def test_failure_reports_cause(run_fetch, response, station_id, cause, request_count):
    with HttpCamera(response) as server:
        output, labels = run_fetch(server.url, station_id, exit_code=1)
    assert cause in output
    assert (labels, len(server.paths)) == ([(None, None)], request_count)


def test_failure_of_later_request_stores_nothing(sqlite_harness, run_fetch):
    sqlite_harness.observe("clear", start=START + timedelta(days=800))
    with HttpCamera(serve_reports, 400) as server:
        assert run_fetch(server.url, exit_code=1)[1] == [(None, None)] * 2


def test_connection_error_is_reported(run_fetch):
    assert "cannot be reached" in run_fetch(f"http://127.0.0.1:{find_free_port()}/asos.py", exit_code=1)[0]
