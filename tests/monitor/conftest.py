import pytest
from support.alerting import AlertHarness

from weathercam.monitor.alerts import sender


@pytest.fixture
def alert_harness(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "INITIAL_RETRY_DELAY_S", 0.01)
    monkeypatch.setattr(sender, "MAX_RETRY_DELAY_S", 0.02)
    with AlertHarness(tmp_path) as alert_harness:
        yield alert_harness


@pytest.fixture
def on_each_database(alert_harness, database_url):
    alert_harness.database_url = database_url
    yield
    alert_harness.close()
