"""The manual's commands, configs and links, tested verbatim."""

import re
import shlex
import shutil
import tomllib
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import openpyxl
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from support.cameras import HttpCamera, make_response
from support.harness import START, StationHarness

from weathercam.monitor.cli.main import cli
from weathercam.monitor.config.loader import parse_config
from weathercam.recognition.datasets.synthetic import WEATHERS, render_jpeg

ROOT = Path(__file__).parents[1]
RECIPES_PAGE = ROOT / "docs/recipes.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# These never exit, or would reach outside the test's directory or machine, so only their options are checked.
PARSED_ONLY = re.compile(r"weathercam (run|demo|worker|labels fetch)\b|.* /")
URL = re.compile(r'\w+://[^\s"]+')
FIRST_FRAME, INTERVAL = datetime(2026, 1, 25, 7, 5, tzinfo=UTC), timedelta(hours=3)


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def extract_commands(page):
    lines = "".join(extract_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("weathercam ")]


def extract_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def prepared_station_directory(tmp_path_factory):
    """A station with ten labelled days of history, and every file that the manual names."""
    directory, weathers = tmp_path_factory.mktemp("manual"), WEATHERS * 20
    times = [FIRST_FRAME + index * INTERVAL for index in range(len(weathers))]
    logbook = openpyxl.Workbook()
    for row in [("Time", "Weather"), *zip((time.replace(tzinfo=None) for time in times), weathers, strict=True)]:
        logbook.active.append(row)
    logbook.save(directory / "logbook.xlsx")
    (directory / "sensor.csv").write_text(f"observed_at,visibility_m\n{times[0]},20000\n")
    (directory / "frame.jpg").write_bytes(render_jpeg("fog"))
    for index, weather in enumerate(WEATHERS * 5):
        for name in ("photos", "train", "test"):
            (directory / name / weather).mkdir(parents=True, exist_ok=True)
            (directory / name / weather / f"{index}.jpg").write_bytes(render_jpeg(weather, index))
    with StationHarness(directory) as harness:
        harness.run_command("replay", "north", harness.write_archive(*weathers, start=FIRST_FRAME, interval=INTERVAL))
        harness.run_command("labels", "import", "north", directory / "logbook.xlsx")
        harness.run_command("once")
    return directory


@pytest.mark.parametrize("page", [page for page in PAGES if extract_commands(page)], ids=lambda page: page.name)
def test_documented_commands_succeed(page, prepared_station_directory, tmp_path, monkeypatch):
    shutil.copytree(prepared_station_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with HttpCamera(render_jpeg("clear")) as camera:
        for config in extract_code_blocks(page, "toml"):
            if config.startswith("# config.toml"):  # the page's commands need its own cameras
                (tmp_path / "config.toml").write_text(URL.sub(camera.url, config))
                assert CliRunner().invoke(cli, ["once"]).exit_code == 0
        for line in extract_commands(page):
            arguments = shlex.split(URL.sub(camera.url, line), comments=True)[1:]
            if arguments[0] == "init":
                (tmp_path / "config.toml").unlink()
            if arguments[0] == "restore":
                (tmp_path / "data").rename(tmp_path / "data.old")
            if PARSED_ONLY.match(line):
                arguments.append("--help")
            result = CliRunner().invoke(cli, arguments)
            assert result.exit_code == 0, f"{line}\n{result.output}"


CONFIG_EXAMPLES = [
    pytest.param(text, id=f"{page.name}-{index}")
    for page in PAGES
    for index, text in enumerate(extract_code_blocks(page, "toml"))
]


@pytest.mark.parametrize("text", CONFIG_EXAMPLES)
def test_documented_config_is_valid(text, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(variable, "whsec_c2VjcmV0")
    if "cameras" not in tomllib.loads(text):
        text += '\n[[cameras]]\nname = "north"\nsource = "frame.jpg"'
    assert parse_config(text, Path("config.toml")).cameras


def test_frigate_recipe_accepts_live_frames_and_rejects_offline_frames(sqlite_harness):
    """The server is a stand-in with the path and the response header of Frigate."""
    [config] = extract_code_blocks(RECIPES_PAGE, "toml")
    offline_response = make_response(render_jpeg("clear"), headers={"X-Frigate-Offline": "true"})
    with HttpCamera(render_jpeg("fog"), offline_response) as frigate:
        sqlite_harness.config_file.write_text(
            config.replace("frigate.example:5000", f"127.0.0.1:{frigate.server_port}")
        )
        assert "fog" in sqlite_harness.run_command("check").output
        assert "the camera is offline" in sqlite_harness.run_command("check", exit_code=1).output
    assert frigate.paths == ["/api/driveway/latest.jpg?quality=90"] * 2


def test_grafana_queries_return_the_time_range_to_a_read_only_role(postgres_url, tmp_path):
    setup, *queries = extract_code_blocks(RECIPES_PAGE, "sql")
    role = f"grafana_{uuid.uuid4().hex}"  # roles are shared by all databases of the server
    time_filter = r"\1 BETWEEN '2026-01-15T10:00:00Z' AND '2026-01-15T11:59:59Z'"
    outcomes = ["fog"] * 4 + ["clear"] * 3 + ["night"]
    times = [START + timedelta(minutes=15 * index) for index in range(len(outcomes))]
    with StationHarness(tmp_path, postgres_url) as harness:
        harness.observe(*outcomes, "rain", "rain", "rain", interval=timedelta(minutes=15))
        with harness.station.database.begin_write() as connection:
            for statement in setup.replace("grafana", role).splitlines():
                connection.execute(sa.text(statement))
            connection.execute(sa.text(f"SET LOCAL ROLE {role}"))
            hourly, states, episodes = (
                connection.execute(sa.text(re.sub(r"\$__timeFilter\((\w+)\)", time_filter, query))).all()
                for query in queries
            )
            for statement in ("RESET ROLE", f"DROP OWNED BY {role}", f"DROP ROLE {role}"):
                connection.execute(sa.text(statement))
    assert hourly == [(times[0], 60, 0, 60), (times[4], 0, 0, 45)]
    assert states == list(zip(times, outcomes, strict=True))
    assert episodes == [(START, "north", "fog", 60, "cleared")]


def test_source_paths_in_architecture_page_exist():
    text = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(r"`((?:monitor|recognition|storage|alembic)/[\w/.]*)`", text)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for file_name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file_name if file_name else page
        assert target.exists()
        assert not anchor or anchor in extract_anchors(target), f"{file_name}#{anchor}"
