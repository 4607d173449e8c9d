"""A site's weather alerts: those of its episodes, and one for sustained fog on only some of its cameras."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from weathercam.monitor.sites.classification import RoundResult, get_probabilities, list_unmuted_frames
from weathercam.monitor.sites.rounds import Round
from weathercam.monitor.tracking.alert_state import (
    AlertPayload,
    AlertState,
    PendingAlert,
    build_start_payload,
    update_weather_alerts,
)
from weathercam.monitor.tracking.camera_state import CameraState
from weathercam.recognition.classes import FOG
from weathercam.recognition.models.site_combination import DEFAULT_PARAMETERS, FogRun, SiteParameters, advance_fog_run
from weathercam.storage.repositories.episodes import EndReason, Episode
from weathercam.storage.repositories.sites import Frame

# General fog within this time of patchy fog is the same event. After it, general fog raises a second alert, so that
# a camera that always reports fog cannot hide real fog.
PATCHY_FOG_MERGE_WINDOW = timedelta(hours=3)


def collect_weather_alerts(
    state: CameraState,
    site_round: Round,
    result: RoundResult,
    ended: list[Episode],
    camera_names: Mapping[int, str],
    *,
    muted: bool,
    parameters: SiteParameters = DEFAULT_PARAMETERS,
) -> list[PendingAlert]:
    """Return the alerts due after `state.apply_observation`, which returned `ended`."""
    observation, ongoing = result.observation, state.alert_tracker.open_episodes
    agreement = {"cameras": sorted(camera_names[frame.camera_id] for frame in result.agreeing_frames), "patchy": False}
    if fog := next((episode for episode in ongoing if episode.weather == FOG), None):
        state.site.fog_runs = {}
        _merge_patchy_alert(state.alert_states.get(FOG), fog, build_start_payload(fog, observation) | agreement)
    elif expired := _advance_fog_runs(state.site.fog_runs, site_round, parameters):
        ended = [_build_patchy_episode(expired, EndReason.UNOBSERVED), *ended]
    if sustained := [run for run in state.site.fog_runs.values() if run.is_sustained]:
        ongoing.append(_build_patchy_episode(sustained))

    alerts = []
    if frames := list_patchy_frames(state, site_round):
        names = sorted(camera_names[frame.camera_id] for frame in frames)
        payload = build_start_payload(ongoing[-1], frames[0].observation) | {"cameras": names, "patchy": True}
        if state.alert_states.setdefault(FOG, AlertState()).trigger(payload, observation.observed_at, muted):
            alerts.append(PendingAlert(f"{FOG}.started", payload))
    return [*update_weather_alerts(state.alert_states, observation, ongoing, ended, muted, agreement), *alerts]


def list_patchy_frames(state: CameraState, site_round: Round) -> list[Frame]:
    """Return the frames of `site_round` that continue sustained fog, in descending order of confidence."""
    runs = {camera_id: run for camera_id, run in state.site.fog_runs.items() if run.is_sustained}
    frames = [
        frame for frame in list_unmuted_frames(site_round) if frame.camera_id in runs and frame.observation.weather
    ]
    return sorted(frames, key=lambda frame: -runs[frame.camera_id].confidence)


def _advance_fog_runs(runs: dict[int, FogRun], site_round: Round, parameters: SiteParameters) -> list[FogRun]:
    """Update `runs` in place. Return the sustained runs that have expired for lack of classified frames."""
    timestamp_s = site_round.observed_at.timestamp()
    expired = [runs.pop(camera_id) for camera_id, run in list(runs.items()) if run.is_expired(timestamp_s)]
    for _, camera_id, observation in list_unmuted_frames(site_round):
        if observation.weather or observation.has_night_verdict:
            frame_s, probabilities = observation.observed_at.timestamp(), get_probabilities(observation)
            run = runs.pop(camera_id, None)
            run = advance_fog_run(run, frame_s, observation.interval_s, observation.weather, probabilities, parameters)
            if run:
                runs[camera_id] = run
    return [run for run in expired if run.is_sustained]


def _build_patchy_episode(runs: list[FogRun], end_reason: EndReason | None = None) -> Episode:
    """The episode exists only for its alerts, and is not part of the site's record."""
    started_at = datetime.fromtimestamp(min(run.started_at_s for run in runs), UTC)
    until = datetime.fromtimestamp(max(run.last_frame_at_s for run in runs), UTC)
    return Episode(FOG, started_at, until, end_reason, max(run.confidence for run in runs), corrected=False)


def _merge_patchy_alert(alert_state: AlertState | None, fog: Episode, payload: AlertPayload) -> None:
    """Let the site's episode `fog`, whose alert would have `payload`, take over an active alert for patchy fog."""
    if alert_state and alert_state.active_alert and alert_state.active_alert.get("patchy"):
        since = alert_state.active_alert["since"]
        is_same_event = fog.started_at - datetime.fromisoformat(since) < PATCHY_FOG_MERGE_WINDOW
        alert_state.active_alert = payload | {"since": since} if is_same_event else None
