from datetime import timedelta

from support.harness import START

from weathercam.monitor.camera_models.episode_metrics import score_episodes, simulate_alerts
from weathercam.recognition.evaluation.metrics import Contingency
from weathercam.storage.repositories.observations import EffectiveObservation

CLASS_BY_LETTER = {"f": "fog", "r": "rain", "c": "clear", "n": "not fog"}


def score_sequence(labels, predictions):
    """A letter for each frame, ten minutes apart. A dot is a frame with no label."""
    times = [START + index * timedelta(minutes=10) for index in range(len(predictions))]
    observations = [
        EffectiveObservation(observed_at, 600, "live", "ok", CLASS_BY_LETTER[letter], 0.9, False)
        for observed_at, letter in zip(times, predictions, strict=True)
    ]
    timeline = [
        (observed_at, CLASS_BY_LETTER[letter])
        for observed_at, letter in zip(times, labels, strict=True)
        if letter != "."
    ]
    return score_episodes(timeline, simulate_alerts(observations))


def test_hits_misses_and_false_alarms_are_counted_by_episode():
    fog = score_sequence("cffffffcccccfffccccccccccc", "ccfffffcccccffcccccffffccc")["fog"]
    assert (fog.counts, fog.delays_min) == (Contingency(hits=1, misses=1, false_alarms=1), (30,))


def test_sparse_labels_make_one_episode():
    assert score_sequence("r.....r.....r.....c", "rrrrrrrrrrrrrrccccc")["rain"].counts == Contingency(1, 0, 0)


def test_alert_without_overlapping_labels_is_not_false():
    assert score_sequence("cc.......cc", "cccffffcccc")["fog"].counts == Contingency(0, 0, 0)
    assert "rain" not in score_sequence("nnnnnnnn", "rrrrrrrr")
