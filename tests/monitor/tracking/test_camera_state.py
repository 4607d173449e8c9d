from copy import deepcopy
from dataclasses import replace

import pytest

from weathercam.monitor.tracking.camera_state import is_state_damaged, load_state, save_state

# Every stored key, none with its default value.
STORED_STATE = {
    "tracker": {
        "spells": {
            "fog": {
                "since": "2026-01-15T10:00:00Z",
                "until": "2026-01-15T10:25:00Z",
                "open": True,
                "frames": 5,
                "sure_frames": 4,
                "confidence_sum": 3.5,
                "frames_against": 2,
                "corrected": True,
            }
        },
        "last_seen_at": "2026-01-15T10:30:00Z",
        "patience_s": 3600,
    },
    "health": {
        "down": True,
        "bad_since": "2026-01-15T10:35:00Z",
        "status": "error",
        "reason": "wrong credentials",
        "bad_frames": 7,
        "good_frames": 1,
    },
    "notices": {
        "rain": {
            "standing": {"weather": "rain"},
            "ending": {"reason": "cleared"},
            "quiet_frames": 3,
            "returns": 2,
            "lifted_at": "2026-01-15T09:00:00Z",
        }
    },
    "lockout": {"login": "abcd", "refusals": 7, "at": "2026-01-15T11:05:00Z"},
    "gaps_s": [300, 600],
    "stage": "calibrated",
}


def test_every_stored_key_survives_load_and_save(harness):
    camera = replace(harness.station.get_camera("north"), state=STORED_STATE)
    with harness.station.database.begin_write() as connection:
        save_state(connection, camera.id, load_state(camera))
    assert harness.station.get_camera("north").state == STORED_STATE


@pytest.mark.parametrize("path", ["", "tracker.", "tracker.spells.fog.", "health.", "notices.rain.", "lockout."])
def test_unknown_key_at_any_level_is_damage_that_spares_the_other_keys(sqlite_harness, path):
    state = nested_object = deepcopy(STORED_STATE)
    for key in path.split(".")[:-1]:
        nested_object = nested_object[key]
    nested_object["renamed"] = 1
    camera = replace(sqlite_harness.station.get_camera("north"), state=state)
    assert is_state_damaged(camera)
    assert load_state(camera).recent_gaps_s == [300, 600]
