"""Tells a misted lens from fog by what the camera should be able to see."""

from weathercam.recognition.classes import FOG
from weathercam.recognition.features.frame import FrameFeatures
from weathercam.recognition.features.reference_statistics import ReferenceStatistics

MIN_FOG_LOG_ODDS = -1.0  # below this, lost detail is a change of light or season, or rain on the lens
MIN_NEAR_CONTRAST_LOSS = 0.7
MIN_NEAR_TO_FAR_RATIO = 0.95  # fog takes far detail first
MAX_LIGHTNESS_GAIN = 0.1  # of L* from 0 to 1
MAX_GROUND_LIGHTNESS = 0.7  # fraction of the lightest row
GROUND_ROWS = 3


def is_misted(frame: FrameFeatures, statistics: ReferenceStatistics) -> bool:
    """Return whether near detail has gone in a way that fog cannot cause.

    To hide near ground, fog must make it as light as the fog itself. Condensation only smears it.
    """
    colour, usual_colour = frame.grid.mean_colour, statistics.median_colour
    if frame.get_log_odds(FOG) < MIN_FOG_LOG_ODDS or colour[0] > usual_colour[0] + MAX_LIGHTNESS_GAIN:
        return False
    row_lightness = frame.grid.colour[..., 0].mean(axis=1)
    if row_lightness[-GROUND_ROWS:].mean() > MAX_GROUND_LIGHTNESS * row_lightness.max():
        return False
    far_loss, _, near_loss = (statistics.region_weights * statistics.compute_contrast_loss(frame)).sum(axis=(1, 2))
    return bool(near_loss > max(MIN_NEAR_CONTRAST_LOSS, MIN_NEAR_TO_FAR_RATIO * far_loss))
