import re
from html import unescape

from support.record import HOUR, enter_weather, export_record
from support.web import create_client, extract_text

NIGHT_ENTRY = {"from": "2026-01-14T22:00", "to": "2026-01-15T06:00", "weather": "fog"}


def find_url(response, pattern):
    """Return the first form action in the page that matches `pattern`, without its fragment."""
    return unescape(re.search(rf'action="([^"#]*{pattern}[^"#]*)', response.text)[1])


def test_entry_is_listed_as_text_and_undone_as_a_whole(harness):
    harness.observe("clear")
    client, before = create_client(harness), export_record(harness)
    form = NIGHT_ENTRY | {"author": "<b>Ann</b>", "note": "<script>alert(1)</script>"}
    page = client.post("/cameras/1/entries", data=form, follow_redirects=True)
    assert "Saved entry 1, fog from 2026-01-14 22:00 to 2026-01-15 06:00." in extract_text(page)
    assert "&lt;b&gt;Ann&lt;/b&gt;" in page.text
    assert "<script>alert" not in page.text

    undo_url = find_url(page, "/undo")
    assert "Undid entry 1, fog from" in extract_text(client.post(undo_url, follow_redirects=True))
    assert export_record(harness) == before
    assert "There was nothing to undo." in extract_text(client.post(undo_url, follow_redirects=True))
    assert [row["author"] for row in harness.export_rows("corrections")] == ["<b>Ann</b>", "web page"]
    first_page = client.get("/api/corrections?camera=north&limit=1").json
    assert [row["action"] for row in first_page["rows"] + client.get(first_page["next"]).json["rows"]] == [
        "entry",
        "undo",
    ]


def test_timeline_shows_an_entry_within_a_frame_at_its_exact_times(sqlite_harness):
    sqlite_harness.observe("clear", "clear", interval=HOUR)
    enter_weather(sqlite_harness, "fog", "2026-01-15 10:50", "2026-01-15 11:10")
    page_text = extract_text(create_client(sqlite_harness).get("/cameras/1"))
    assert "Clear, 10:00 to 10:50 Fog, 10:50 to 11:10 Clear, 11:10 to 12:00" in page_text


def test_undo_on_one_hour_of_an_entry_undoes_the_whole_entry_once(sqlite_harness):
    client = create_client(sqlite_harness)
    enter_weather(sqlite_harness, "rain", "2026-01-15 00:00", "2026-01-15 02:00")
    client.post("/cameras/1/entries", data=NIGHT_ENTRY)
    undo_url = find_url(client.get("/cameras/1?at=2026-01-15T01:00:00Z"), '/corrections[^"]*number=')
    for _ in range(2):
        client.post(undo_url, data={"undo": ""})
    assert [(day["fog_minutes"], day["rain_minutes"]) for day in sqlite_harness.export_rows("daily")] == [
        ("0.0", "120.0")
    ]


def test_each_reviewer_undoes_only_their_own_label(sqlite_harness):
    sqlite_harness.observe("clear", jpeg=b"picture")
    client = create_client(sqlite_harness)

    def label_frame(weather):
        return find_url(client.post("/review?frame=1", data={"weather": weather}, follow_redirects=True), "frame=1")

    def undo_label(url):
        client.post(url, data={"undo": ""})
        return sqlite_harness.export_rows()[0]["weather"]

    first_url, second_url = label_frame("fog"), label_frame("rain")
    assert undo_label(second_url) == undo_label(second_url) == "fog"
    label_frame("snow")
    assert undo_label(first_url) == "snow"


def test_form_refuses_an_unknown_class_and_a_closed_month(sqlite_harness):
    client = create_client(sqlite_harness)
    response = client.post("/cameras/1/entries", data=NIGHT_ENTRY | {"weather": "fgo"})
    assert (response.status_code, "is not a weather class" in response.text) == (400, True)
    client.post("/cameras/1/entries", data=NIGHT_ENTRY)
    sqlite_harness.run_command("close", "north", "--month", "2026-01")
    response = client.post("/cameras/1/entries", data=NIGHT_ENTRY)
    assert (response.status_code, "2026-01 is closed" in response.text) == (400, True)
    page = client.get("/cameras/1")
    assert "Closed months: 2026-01" in extract_text(page)
    assert "/undo" not in page.text
