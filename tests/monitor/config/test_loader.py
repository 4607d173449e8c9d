import tomllib
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from weathercam.monitor.cli.main import cli
from weathercam.monitor.config.loader import SECTIONS, load_config
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.config.schema import Config
from weathercam.monitor.errors import StationError
from weathercam.storage.database.connection import Database

CAMERA_TOML = '[[cameras]]\nname = "north"\nsource = "http://camera.example/a.jpg"\n'
PASSWORD = "p#s@s/w:%d&+"
ROOT = Path(__file__).parents[3]


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "config.toml")

    return load_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('intervall = "5m"', "`intervall` is not a setting. Did you mean `interval`?"),
        (CAMERA_TOML + "lattitude = 3", "`cameras[1].lattitude` is not a setting. Did you mean `latitude`?"),
        (CAMERA_TOML + 'data_dir = "x"', "belongs at the top of the file"),
        ('[[cameras]]\nname = "a"\nurl = "http://a.example"', "Did you mean `source`?"),
        ('[cameras]\nname = "a"', "under the heading [[cameras]]"),
        ("interval = 5", "a number and a unit"),
        ('interval = "500ms"', "a number and a unit"),
        (CAMERA_TOML + 'timezone = "Vancouver"', "America/Vancouver"),
        (CAMERA_TOML + "latitude = 49", "both `latitude` and `longitude`"),
        (CAMERA_TOML + CAMERA_TOML, 'two cameras are named "north"'),
        (CAMERA_TOML + 'password = "${NOT_SET_ANYWHERE}"', "NOT_SET_ANYWHERE"),
        (CAMERA_TOML + "mask = [[0, 0, 640, 40]]", "fractions of the frame"),
        (CAMERA_TOML + '[[alerts]]\nurl = "http://a.example"\ncameras = ["nort"]', '"nort"'),
        (CAMERA_TOML + '[[alerts]]\nurl = "http://a.example"\non = ["fogg"]', 'did you mean "fog"'),
        ('data_dir = "C:\\Users\\me"', "'single quotes'"),
        ('data_dir = "old\\frames\\north"', "`data_dir`: in double quotes"),
        ("data_dir = 'D:\\weather'", "drive letter"),
        ("[[cameras]]\nname = 'a'\nsource = 'D:\\me@work'", "drive letter"),
        ('[[cameras]]\nname = "a"\nsource = " "', "`cameras[1].source`: the value is empty"),
        (CAMERA_TOML + "verify_tls = False", "lower case"),
    ],
)
def test_invalid_config_error_names_key_and_fix(load_text, text, expected):
    with pytest.raises(StationError) as exc_info:
        load_text(text)
    assert expected in str(exc_info.value)


def test_windows_line_endings_bom_and_backslashes_are_accepted(load_text, tmp_path):
    text = "data_dir = 'météo\\data'\ninterval = '2 Minutes'\n" + CAMERA_TOML + 'timezone = "america/new york"'
    config = load_text(text.replace("\n", "\r\n"), "utf-8-sig")
    assert config.data_dir == tmp_path / "météo" / "data"
    assert config.cameras[0].interval == timedelta(minutes=2)
    assert config.cameras[0].timezone.key == "America/New_York"


def test_numeric_password_keeps_trailing_zeros(load_text):
    camera = load_text(CAMERA_TOML + "password = 1.10\nlatitude = +49.50\nlongitude = -1e1").cameras[0]
    assert (camera.password, camera.latitude, camera.longitude) == ("1.10", 49.5, -10)


def test_camera_interval_overrides_default(load_text):
    assert load_text('interval = "1h"\n' + CAMERA_TOML + 'interval = "10s"').cameras[0].interval == timedelta(
        seconds=10
    )


@pytest.mark.parametrize("password", [PASSWORD, "12/34x", "what?now", "80#x1"])
def test_unescaped_url_password_is_rejected_and_not_quoted(load_text, password):
    with pytest.raises(StationError, match="percent-encode") as exc_info:
        load_text(f'[[cameras]]\nname = "a"\nsource = "http://viewer:{password}@camera.example/a.jpg"')
    assert password not in str(exc_info.value)


@pytest.mark.parametrize(
    "source", ["me:hunter22@10.0.0.5/a.jpg", "http:/me:hunter22@cam/a.jpg", "10.0.0.5/api.cgi?password=hunter22"]
)
def test_schemeless_url_is_rejected_and_not_quoted(load_text, source, tmp_path):
    with pytest.raises(StationError, match="must start with http://") as exc_info:
        load_text(f'[[cameras]]\nname = "a"\nsource = "{source}"')
    assert "hunter22" not in str(exc_info.value)
    result = CliRunner().invoke(cli, ["init", "--config", str(tmp_path / "new.toml"), "--source", source])
    assert (result.exit_code, "hunter22" in result.output) == (1, False)


@pytest.mark.parametrize("path", ["up@2x.jpg", "cams/me@work/a.jpg", "/ftp/me@work/10:00.jpg", "~nobody-here/a.jpg"])
def test_path_with_url_characters_is_accepted(load_text, path):
    assert load_text(f'[[cameras]]\nname = "a"\nsource = "{path}"').cameras[0].source.endswith(path)


def test_sqlite_path_is_relative_to_config_file(load_text, tmp_path):
    assert load_text('database = "sqlite:///my.db"').database == f"sqlite:///{tmp_path}/my.db"


def test_environment_variable_is_percent_encoded_only_in_url(load_text, monkeypatch):
    monkeypatch.setenv("SECRET", PASSWORD)
    config = load_text(
        'database = "postgresql://me:${SECRET}@db.example/weather"\n' + CAMERA_TOML + 'password = "${SECRET}"'
    )
    assert Database(config.database).url.password == config.cameras[0].password == PASSWORD


def test_secrets_are_redacted_in_every_encoding(load_text):
    load_text(CAMERA_TOML + f'username = "viewer"\npassword = "{PASSWORD}"')
    assert redact_secrets(f"{PASSWORD} p%23s%40s%2Fw%3A%25d%26%2B dmlld2VyOnAjc0BzL3c6JWQmKw==") == "*** *** ***"
    assert redact_secrets("at http://a:unknown@host/x?pw=other now") == "at http://***@host/x?*** now"
    assert redact_secrets("at http://host/?pw=other now") == "at http://host/?*** now"


def test_init_writes_private_file_and_does_not_overwrite(tmp_path):
    path, source = tmp_path / "config.toml", 'http://camera.example/a.jpg?x="\\1'
    arguments = ["init", "--config", str(path), "--source", source, "--timezone", "Europe/Paris"]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    [camera] = load_config(path).cameras
    assert (camera.source, camera.timezone.key, path.stat().st_mode & 0o077) == (source, "Europe/Paris", 0)
    assert "exists already" in CliRunner().invoke(cli, arguments).stderr


def test_init_without_source_writes_example(tmp_path):
    CliRunner().invoke(cli, ["--config", str(tmp_path / "config.toml"), "init"])
    assert tomllib.loads((tmp_path / "config.toml").read_text())["cameras"][0]["name"] == "north"


def test_every_config_key_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    keys = {key for model in (Config, *SECTIONS.values()) for key in model.model_fields} - set(SECTIONS)
    assert {key for key in keys if f"`{key}`" not in page} == set()


def test_top_level_config_equals_packaged_template():
    """`init` overwrites only an exact copy of the template, so the README's steps fail if the two differ."""
    assert (ROOT / "config.toml").read_text() == (ROOT / "monitor/config/template.toml").read_text()
