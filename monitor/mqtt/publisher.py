"""Synchronises an MQTT broker's retained messages with the camera statuses."""

import logging
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched
from queue import Empty, Queue
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from weathercam.monitor.alerts.message import DeliveryError
from weathercam.monitor.alerts.transports import run_with_timeout
from weathercam.monitor.config.schema import MqttConfig
from weathercam.monitor.mqtt.home_assistant import Device, Payload, StoredImage, get_availability_topic
from weathercam.monitor.station import Station
from weathercam.monitor.status.cameras import CameraHealth, list_camera_statuses
from weathercam.storage.database.connection import StorageError
from weathercam.storage.queries.latest_images import get_latest_image_times

if TYPE_CHECKING:
    from paho.mqtt.client import Client

ACK_TIMEOUT_S = 10
BATCH_SIZE = 100
REFRESH_INTERVAL_S = 15  # maximum latency for an observation that another process stored
DEBOUNCE_S = 1  # `wake` is called once per camera; this limits updates to one per second
MAX_RETRY_DELAY_S = 30
STOP_TIMEOUT_S = 3

log = logging.getLogger(__name__)


class MqttPublisher:
    """Does nothing if the config has no [mqtt]."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        self.threads: list[threading.Thread] = []

    def start(self) -> None:
        if config := self._station.config.mqtt:
            self.threads = [
                threading.Thread(target=self._run_connection_loop, args=(config,), name="mqtt", daemon=True)
            ]
            self.threads[0].start()

    def wake(self) -> None:
        """Publish changes immediately. Call it after storing observations."""
        self._wake_event.set()

    def stop(self) -> None:
        self._stop_event.set()
        self._wake_event.set()
        for thread in self.threads:
            thread.join(STOP_TIMEOUT_S)

    def publish_once(self) -> None:
        """Without `start`, publish all messages and leave the availability topic at "online"."""

        def connect_and_publish(config: MqttConfig) -> None:
            with connect_broker(config) as client:
                self._publish_payloads(client, self._build_messages(config))

        if config := self._station.config.mqtt:
            try:
                run_with_timeout((config.url, "mqtt"), partial(connect_and_publish, config))
            except DeliveryError as error:
                log.warning("MQTT: %s", error)

    def _run_connection_loop(self, config: MqttConfig) -> None:
        failure_count = 0
        while not self._stop_event.is_set():
            try:
                with connect_broker(config, disconnect_event=self._wake_event) as client:
                    failure_count = 0
                    self._publish_changes(config, client)
            except DeliveryError as error:
                log.log(logging.DEBUG if failure_count else logging.WARNING, "MQTT: %s", error)
            except Exception:
                log.exception("MQTT failed")
            self._stop_event.wait(min(1 << failure_count, MAX_RETRY_DELAY_S))
            failure_count += 1

    def _publish_changes(self, config: MqttConfig, client: Client) -> None:
        """Publish all messages, since the broker may have lost them, and then only those that change."""
        sent: dict[str, Payload] = {}
        while not self._stop_event.is_set():
            self._wake_event.clear()
            with suppress(StorageError):
                messages = self._build_messages(config)
                self._publish_payloads(
                    client, {topic: payload for topic, payload in messages.items() if sent.get(topic) != payload}
                )
                # Always republish "online", because the last will of an earlier connection can arrive late.
                sent = messages | {get_availability_topic(config.topic): ""}
            self._stop_event.wait(DEBOUNCE_S)
            self._wake_event.wait(0 if self._stop_event.is_set() else REFRESH_INTERVAL_S)
        publish_messages(client, {get_availability_topic(config.topic): "offline"})

    def _publish_payloads(self, client: Client, messages: Mapping[str, Payload]) -> None:
        """Publish the images last, so that they delay no state, and read only one batch of them at a time."""
        publish_messages(client, {topic: payload for topic, payload in messages.items() if isinstance(payload, str)})
        images = [(topic, payload) for topic, payload in messages.items() if isinstance(payload, StoredImage)]
        read_image = self._station.image_store.read_image
        for batch in batched(images, BATCH_SIZE, strict=False):
            publish_messages(client, {topic: read_image(*image) or b"" for topic, image in batch})

    def _build_messages(self, config: MqttConfig) -> dict[str, Payload]:
        statuses = list_camera_statuses(self._station)
        has_pictures = config.pictures and self._station.config.pictures.keep_days > 0
        with self._station.database.begin_read() as connection:
            image_times = get_latest_image_times(connection, [status.id for status in statuses if has_pictures])
        messages: dict[str, Payload] = {}
        for status in statuses:
            image = StoredImage(status.id, image_times[status.id]) if status.id in image_times else None
            is_enabled = has_pictures and status.health != CameraHealth.RETIRED
            device = Device(config.topic, status.name)
            messages |= device.build_picture_messages(image, is_enabled=is_enabled)
            messages |= device.build_state_messages(status, self._station.record_configs.get(status.name))
        return messages | {get_availability_topic(config.topic): "online"}


@contextmanager
def connect_broker(config: MqttConfig, disconnect_event: threading.Event | None = None) -> Iterator[Client]:
    """Connect. If `disconnect_event` is given, set it on disconnection and register "offline" as the last will."""
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion

    url = urlsplit(config.url)
    use_tls = url.scheme == "mqtts"
    # Brokers must accept 1 to 23 alphanumeric characters. A second connection with the same id would end the first.
    client_id = f"weathercam{secrets.token_hex(6)}"
    client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
    if username := config.username or unquote(url.username or ""):
        client.username_pw_set(username, config.password or unquote(url.password or "") or None)
    if disconnect_event:
        client.will_set(get_availability_topic(config.topic), "offline", qos=1, retain=True)
        client.on_disconnect = lambda *_: disconnect_event.set()
    connack_codes: Queue[object] = Queue()
    client.on_connect = lambda _client, _userdata, _flags, code, _properties: connack_codes.put(code)
    try:
        if use_tls:
            client.tls_set(str(config.ca_file) if config.ca_file else None)
        client.connect(url.hostname or "", url.port or (8883 if use_tls else 1883))
    except OSError as error:
        error_hint = "check `url` and `ca_file`" if use_tls else "check `url`"
        raise DeliveryError(f"cannot connect to the broker ({error.strerror or error}); {error_hint}") from None
    client.loop_start()
    try:
        if (code := connack_codes.get(timeout=ACK_TIMEOUT_S)) != "Success":
            raise DeliveryError(f"the broker refused the connection ({code}); check `username` and `password`")
        yield client
    except Empty:
        message = f"no CONNACK from the broker within {ACK_TIMEOUT_S} s; check the port and scheme of `url`"
        raise DeliveryError(message) from None
    finally:
        client.disconnect()
        client.loop_stop()


def publish_messages(client: Client, messages: Mapping[str, str | bytes], retain: bool = True) -> None:
    """Publish `messages`, which maps topics to payloads, and wait until the broker has acknowledged each."""
    try:
        for batch in batched(messages.items(), BATCH_SIZE, strict=False):
            for message_info in [client.publish(topic, payload, qos=1, retain=retain) for topic, payload in batch]:
                message_info.wait_for_publish(ACK_TIMEOUT_S)
                if not message_info.is_published():
                    raise DeliveryError(f"no PUBACK from the broker within {ACK_TIMEOUT_S} s")
    except RuntimeError:
        raise DeliveryError("the connection to the broker was lost") from None
