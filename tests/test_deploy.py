import re
import subprocess
import sys
from pathlib import Path

from support.servers import require_program

from weathercam.monitor.cli.main import cli

DEPLOY = Path(__file__).parents[1] / "deploy"


def run_systemd_analyze(tmp_path, *arguments):
    """Analyze a copy of the unit that points at this installation, because `verify` requires the program to exist."""
    unit = tmp_path / "weathercam.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/weathercam/bin", str(Path(sys.executable).parent)))
    return subprocess.run([require_program("systemd-analyze"), *arguments, unit], capture_output=True, text=True)


def test_unit_passes_systemd_verify(tmp_path):
    result = run_systemd_analyze(tmp_path, "verify")
    assert result.returncode == 0
    assert "weathercam" not in result.stderr


def test_the_unit_is_hardened(tmp_path):
    result = run_systemd_analyze(tmp_path, "security", "--offline=true", "--threshold=20")
    assert result.returncode == 0, result.stdout


def test_the_cron_jobs_are_valid_shell_and_name_real_commands():
    jobs = re.findall(r"^[\d*](?:\S*\s+){5}weathercam (.+)", (DEPLOY / "weathercam.cron").read_text(), re.MULTILINE)
    assert len(jobs) == 2
    for job in jobs:
        assert not re.search(r"(?<!\\)%", job)  # cron would end the command there
        subprocess.run(["sh", "-n", "-c", job], check=True)
        assert re.search(r" weathercam (\w+)", job)[1] in cli.commands
