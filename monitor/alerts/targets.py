"""How an alert target is named, and which alerts it subscribes to."""

from collections.abc import Sequence

from weathercam.monitor.config.schema import AlertTargetConfig


def get_target_name(targets: Sequence[AlertTargetConfig], target: AlertTargetConfig) -> str:
    """Return `target.name`, or else its position in `targets` and its URL scheme; the host may be a token."""
    return target.name or f"target {targets.index(target) + 1} ({target.url.partition('://')[0]})"


def is_subscribed(target: AlertTargetConfig, camera_name: str, alert_type: str) -> bool:
    subject = alert_type.rpartition(".")[0]
    return (not target.cameras or camera_name in target.cameras) and (alert_type in target.on or subject in target.on)


def find_subscribers(
    targets: Sequence[AlertTargetConfig], camera_name: str, alert_type: str
) -> dict[str, AlertTargetConfig]:
    """Return the subscribed targets by key. Of several with one URL, the first that subscribes applies."""
    subscribers: dict[str, AlertTargetConfig] = {}
    for target in targets:
        if is_subscribed(target, camera_name, alert_type):
            subscribers.setdefault(target.key, target)
    return subscribers
