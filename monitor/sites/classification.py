"""Turns one round into the site's observation. Live rounds and rebuilds share this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low, mode
from typing import NamedTuple

from weathercam.monitor.sites.rounds import Round
from weathercam.recognition.classes import FOG, WEATHER_CLASSES, Stage, Status
from weathercam.recognition.models.night_fog import build_night_probabilities, decide_night_fog
from weathercam.recognition.models.probability_codec import decode_probabilities, encode_probabilities
from weathercam.recognition.models.site_combination import (
    DEFAULT_PARAMETERS,
    SiteParameters,
    combine_probabilities,
    supports_weather,
)
from weathercam.recognition.models.smoothing import Probabilities, SmoothingState, WeatherDecision, decide_weather
from weathercam.storage.repositories.observations import Observation
from weathercam.storage.repositories.sites import Frame


class RoundResult(NamedTuple):
    observation: Observation
    agreeing_frames: list[Frame]  # the frame that shows the weather most clearly is first


@dataclass
class SiteClassifier:
    """Classifies consecutive rounds, and updates `smoothing` and `stage` in place."""

    pretrained_thresholds: Mapping[str, float]
    smoothing: SmoothingState
    origin: str
    parameters: SiteParameters = DEFAULT_PARAMETERS
    stage: Stage | None = None  # of the last daylight round: the median of its cameras

    def classify_round(self, site_round: Round) -> RoundResult:
        """Night needs a majority over daylight, so that a camera that mistakes night for day does not decide alone."""
        frames = list_unmuted_frames(site_round)
        night = [frame for frame in frames if _is_night(frame.observation)]
        daylight = [frame for frame in frames if frame.observation.weather and not _is_night(frame.observation)]
        if len(night) > len(daylight):
            return self._decide_night_fog(site_round, night)
        if daylight:
            return self._decide_weather(site_round, daylight)
        status = mode(frame.observation.status for frame in frames) if frames else Status.UNUSABLE
        failed = [frame for frame in frames if frame.observation.status == status]
        reason = failed[0].observation.reason if failed else "every camera is muted"
        return RoundResult(self._build_observation(site_round, status, reason), failed)

    def _build_observation(self, site_round: Round, status: str, reason: str | None = None) -> Observation:
        return Observation(site_round.observed_at, self.origin, site_round.interval_s, status, reason)

    def _decide_night_fog(self, site_round: Round, night_frames: list[Frame]) -> RoundResult:
        """Only cameras with `night_fog` and a lit view are tested for fog. The others are ignored."""
        observation = self._build_observation(site_round, Status.NIGHT)
        if not (frames := [frame for frame in night_frames if frame.observation.has_night_verdict]):
            return RoundResult(observation, night_frames)
        probabilities = {
            frame.id: build_night_probabilities(get_probabilities(frame.observation).get(FOG, 0)) for frame in frames
        }
        combined = combine_probabilities(list(probabilities.values()), self.parameters)
        decision, self.smoothing = decide_night_fog(self.smoothing, site_round.observed_at.timestamp(), combined[FOG])
        if decision.is_fog:
            fog = WeatherDecision(FOG, decision.confidence or 0, decision.is_confirmed)
            observation, frames = self._build_result(site_round, frames, probabilities, fog)
        observation = replace(observation, probabilities=encode_probabilities(combined), has_night_verdict=True)
        return RoundResult(replace(observation, is_confirmed=decision.is_confirmed), frames)

    def _decide_weather(self, site_round: Round, frames: Sequence[Frame]) -> RoundResult:
        probabilities = {frame.id: get_probabilities(frame.observation) for frame in frames}
        combined = combine_probabilities(list(probabilities.values()), self.parameters)
        self.stage = _select_median_stage(frames)
        thresholds = {} if self.stage == Stage.TRAINED else self.pretrained_thresholds
        timestamp_s = site_round.observed_at.timestamp()
        decision, self.smoothing = decide_weather(self.smoothing, timestamp_s, combined, thresholds)
        observation, agreeing = self._build_result(site_round, frames, probabilities, decision)
        return RoundResult(replace(observation, probabilities=encode_probabilities(combined)), agreeing)

    def _build_result(
        self,
        site_round: Round,
        frames: Sequence[Frame],
        probabilities: Mapping[int, Probabilities],
        decision: WeatherDecision,
    ) -> RoundResult:
        """`probabilities` has those of each of `frames`, by id."""
        ranked = sorted(frames, key=lambda frame: -probabilities[frame.id].get(decision.weather, 0))
        agreeing = [
            frame
            for frame in ranked
            if frame.observation.weather == decision.weather
            or supports_weather(probabilities[frame.id], decision.weather, self.parameters)
        ] or ranked[:1]
        visibility = _select_median_visibility(agreeing)
        observation = replace(
            self._build_observation(site_round, Status.OK),
            weather=decision.weather,
            confidence=decision.confidence,
            stage=_select_median_stage(frames),
            model=f"site-of-{len(frames)}",
            visibility_m=visibility.visibility_m,
            visibility_low_m=visibility.visibility_low_m,
            visibility_high_m=visibility.visibility_high_m,
            is_confirmed=decision.is_confirmed,
        )
        return RoundResult(observation, agreeing)


def list_unmuted_frames(site_round: Round) -> list[Frame]:
    return [frame for frame in site_round.frames if not frame.observation.is_muted]


def get_probabilities(observation: Observation) -> dict[str, float]:
    """A row of release 0.1.0 has only its class and confidence. The other classes share the remainder."""
    if observation.probabilities:
        return decode_probabilities(observation.probabilities)
    if not (weather := observation.weather):
        return {}
    confidence = observation.confidence or 0
    others = [name for name in WEATHER_CLASSES if name != weather]
    return dict.fromkeys(others, (1 - confidence) / len(others)) | {weather: confidence}


def _is_night(observation: Observation) -> bool:
    return observation.status == Status.NIGHT or bool(observation.has_night_verdict)


def _select_median_stage(frames: Sequence[Frame]) -> Stage:
    stages = list(Stage)
    return stages[median_low(stages.index(Stage(frame.observation.stage or Stage.STARTER)) for frame in frames)]


def _select_median_visibility(frames: Sequence[Frame]) -> Observation:
    """Return the observation with the median `visibility_m`, or the first if none has an estimate."""
    estimates = [frame.observation for frame in frames if frame.observation.visibility_m is not None]
    estimates.sort(key=lambda observation: observation.visibility_m or 0)
    return estimates[(len(estimates) - 1) // 2] if estimates else frames[0].observation
