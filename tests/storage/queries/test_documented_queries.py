import re
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from weathercam.monitor.history.corrections import correct_observation
from weathercam.storage.database.views import VIEWS

PAGE = (Path(__file__).parents[3] / "docs/data.md").read_text(encoding="utf-8")
QUERIES = dict(re.findall(r"### ([^\n]+)\n\n```sql\n(.+?);\n```", PAGE, re.DOTALL))
ZONE = ZoneInfo("America/Vancouver")
HALF_HOUR = timedelta(minutes=30)

EXPECTED_ROWS = {
    "How many hours of fog and rain were there each month?": [("2026-01", 2.0, 1.5, 8.5), ("2026-02", 0.5, 0.0, 2.0)],
    "What was the weather at the time of an incident?": [("2026-01-15T08:30:00-08:00", "ok", "fog", 0.9)],
    "On which days was there at least an hour of fog?": [("2026-01-15", 120.0)],
    "Which days were dry, and observed for long enough to say so?": [("2026-01-15", "clear", 270.0)],
    "At what time of day is fog most likely?": [("08", 50.0), ("09", 33.0), ("10", 0.0)],
    "What were the longest episodes of fog?": [
        ("north", "2026-01-15", 120.0, "cleared"),
        ("south", "2026-01-15", 90.0, "cleared"),
        ("north", "2026-02-01", 30.0, "cleared"),
    ],
    "Which camera was the foggiest in January?": [("south", 50.0), ("north", 24.0)],
    "When were two cameras in fog in the same hour?": [("2026-01-15T09:00:00-08:00", 60.0, 30.0)],
    "Why does the record have gaps?": [("error", "made up", 2), ("stale", "made up", 1)],
    "What have people corrected, and from what?": [("overcast", "fog", 1)],
}


def test_documented_queries_return_expected_rows(harness):
    harness.configure(
        cameras=[{"name": name, "source": "frame.jpg", "timezone": ZONE.key} for name in ("north", "south")]
    )
    for camera, start, outcomes in [
        ("north", "2026-01-15 07:30", ["night"] + ["fog"] * 4 + ["clear"] * 5 + ["error", "error", "stale"]),
        ("north", "2026-01-16 08:00", ["rain"] * 3 + ["overcast"] * 5),
        ("north", "2026-02-01 08:00", ["overcast"] * 4),
        ("south", "2026-01-15 09:30", ["fog"] * 3 + ["clear"] * 3),
    ]:
        harness.observe(*outcomes, camera=camera, start=datetime.fromisoformat(f"{start}-08:00"), interval=HALF_HOUR)
    correct_observation(harness.station, "north", datetime(2026, 2, 1, 8, tzinfo=ZONE), "fog")

    def run_query(sql):
        return [tuple(str(cell) if isinstance(cell, date) else cell for cell in row) for row in harness.query(sql)]

    assert {question: run_query(sql) for question, sql in QUERIES.items()} == EXPECTED_ROWS


def test_every_view_column_is_documented():
    for view in VIEWS.values():
        section = re.search(rf"^## [^\n]*`{view.name}`.+?^## ", PAGE, re.DOTALL | re.MULTILINE)[0]
        first_cells = " ".join(re.findall(r"^\| (`.+?) \|", section, re.MULTILINE))
        assert set(view.c.keys()) - set(re.findall(r"`(\w+)`", first_cells)) == {"camera"}
