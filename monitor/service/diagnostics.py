"""`weathercam check`: tests the database, cameras and alert targets without storing an observation."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from weathercam.monitor.alerts import outbox, transports
from weathercam.monitor.alerts.message import TEST_ALERT_TYPE, DeliveryError, Message
from weathercam.monitor.alerts.targets import get_target_name
from weathercam.monitor.alerts.transports import webhook
from weathercam.monitor.camera_models.registry import load_camera_model
from weathercam.monitor.capture import CaptureError, capture_image
from weathercam.monitor.common.solar import compute_sun_elevation
from weathercam.monitor.config.position import describe_timezone_conflict
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.config.schema import AlertTargetConfig, CameraConfig, Config, MqttConfig
from weathercam.monitor.errors import StationError
from weathercam.monitor.mqtt import publisher
from weathercam.monitor.mqtt.home_assistant import slugify_name
from weathercam.monitor.pipeline.acquisition import is_upload_outdated
from weathercam.monitor.station import Station, load_pretrained_model, open_station
from weathercam.recognition.classes import Status
from weathercam.recognition.imaging.decoding import encode_thumbnail
from weathercam.recognition.imaging.masking import apply_mask
from weathercam.recognition.inference import RecognitionState, analyze_frame, run_inference
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.storage.database.connection import StorageError
from weathercam.storage.database.tables import SCOPE_LIVE
from weathercam.storage.repositories import alerts, cameras
from weathercam.storage.repositories.recognition_state import load_recognition_state

MAX_CONCURRENT_CHECKS = 200
ERROR_HINTS: dict[str, str] = {
    Status.STALE: "Check the camera's upload settings",
    Status.UNUSABLE: "Look at the frame, then check the lens and that `source` gives the live view",
}


@dataclass(frozen=True)
class CheckResult:
    subject: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return redact_secrets(f"{'ok  ' if self.passed else 'FAIL'}  {self.subject}: {self.detail}")


def run_checks(config: Config, camera_names: Sequence[str] = (), send_alerts: bool = False) -> Iterator[CheckResult]:
    """Check the database, the cameras (all if `camera_names` is empty) and the targets, continuing after a failure."""
    camera_names = [
        camera
        for name in camera_names
        for camera in (config.sites[name].camera_names if name in config.sites else [name])
    ]
    if unknown_names := set(camera_names) - {camera.name for camera in config.cameras}:
        raise StationError(f'the config has no camera named "{min(unknown_names)}"')
    station = None
    try:
        station = open_station(config, register=False)
        with station.database.begin_write() as connection:
            cameras.update_camera(connection, 0, model_version=None)  # matches no row, but requires write permission
        yield CheckResult("database", passed=True, detail=f"{station.database} can be written")
    except (StorageError, OSError) as error:
        yield CheckResult("database", passed=False, detail=str(error))
    if not config.cameras:
        detail = "there are none; add a [[cameras]] section with a `name` and a `source`"
        yield CheckResult("cameras", passed=False, detail=detail)
    selected_cameras = [camera for camera in config.cameras if not camera_names or camera.name in camera_names]
    yield from _iter_position_failures(selected_cameras)
    model = load_pretrained_model()
    checks = {
        f"camera {camera.name}": partial(_check_camera, config, station, model, camera) for camera in selected_cameras
    }
    for target in config.alerts:
        check = partial(_send_test_alert, station, target) if send_alerts else partial(_check_target_url, target)
        checks[f"target {target.name}" if target.name else get_target_name(config.alerts, target)] = check
    if send_alerts and config.mqtt:
        checks["MQTT"] = partial(_check_mqtt_broker, config.mqtt)
    if send_alerts and config.heartbeat:
        checks["heartbeat"] = partial(_check_heartbeat, config.heartbeat)
    with ThreadPoolExecutor(MAX_CONCURRENT_CHECKS) as pool:
        yield from pool.map(_run_check, checks, checks.values())
    if station:
        station.database.close()


def _iter_position_failures(camera_configs: Sequence[CameraConfig]) -> Iterator[CheckResult]:
    for camera in camera_configs:
        if camera.latitude is None or camera.longitude is None:
            continue
        if conflict := describe_timezone_conflict(camera.latitude, camera.longitude, camera.timezone):
            yield CheckResult(f"position of {camera.name}", passed=False, detail=conflict)


def _run_check(subject: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(subject, passed=True, detail=check())
    except (StationError, CaptureError, DeliveryError, StorageError, OSError) as error:
        return CheckResult(subject, passed=False, detail=str(error))


def _check_camera(config: Config, station: Station | None, model: PretrainedModel, camera: CameraConfig) -> str:
    captured, now = capture_image(camera), datetime.now(UTC)
    image = apply_mask(captured.image, camera.mask)
    output_path = config.data_dir / "check" / f"{slugify_name(camera.name)}.jpg"
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(encode_thumbnail(image))
    reference_blob, camera_model = b"", None
    if station:
        row = station.get_camera(camera.name)
        with station.database.begin_read() as connection:
            reference_blob = load_recognition_state(connection, row.id, SCOPE_LIVE).reference
            camera_model = load_camera_model(connection, station, row)
    # The quality state starts empty, so that an image that the service has also seen is not reported as stale.
    state = RecognitionState.from_bytes(b"", reference_blob, model.feature_version)
    sun_elevation, is_outdated = compute_sun_elevation(camera, now), is_upload_outdated(captured, camera, now)
    analysis = analyze_frame(image, model, sun_elevation, is_outdated, night_fog=camera.night_fog)
    [result] = run_inference([(now, analysis)], state, model, camera_model)
    frame_summary = f"{image.width}x{image.height} frame saved as {output_path}"
    if result.status in ERROR_HINTS:
        raise StationError(f"{result.status}: {result.reason}. {ERROR_HINTS[result.status]}; {frame_summary}")
    prediction = f"{result.weather} ({result.confidence:.0%}, {result.stage})" if result.weather else result.status
    return f"{prediction}; {frame_summary}"


def _check_target_url(target: AlertTargetConfig) -> str:
    if url := transports.to_apprise_url(target.url):
        from weathercam.monitor.alerts.transports.apprise import create_service

        create_service(url)
    return f"takes {', '.join(target.on) or 'nothing'}; --alerts would send it a test message"


def _send_test_alert(station: Station | None, target: AlertTargetConfig) -> str:
    transports.send_message(target, _build_test_message())
    resumed_count, target_key = 0, target.key
    if station:
        with station.database.begin_write() as connection:
            resumed_count = alerts.set_delivery_states(connection, target_key, ["stopped"], "pending")
    if resumed_count:
        return f"took a test message; it was stopped, and its {resumed_count} alerts will now be sent"
    return "took a test message"


def _check_mqtt_broker(mqtt_config: MqttConfig) -> str:
    topic = f"{mqtt_config.topic}/test"
    with publisher.connect_broker(mqtt_config) as client:
        publisher.publish_messages(client, {topic: _build_test_message().body}, retain=False)
    return f"took a test message on {topic}"


def _check_heartbeat(url: str) -> str:
    webhook.send_request("GET", url)
    return "received"


def _build_test_message() -> Message:
    return Message(outbox.generate_message_id(), outbox.build_webhook_body(TEST_ALERT_TYPE, datetime.now(UTC), {}))
