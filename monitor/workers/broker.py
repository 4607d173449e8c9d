"""Redis access: each worker's slot queue, heartbeat and rejection."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from celery import Celery
from kombu import Queue
from kombu.exceptions import KombuError
from redis import Redis, RedisError

from weathercam.monitor.config.schema import Config
from weathercam.monitor.errors import StationError

TASK_NAME = "weathercam.observe"
POLL_INTERVAL_S = 1
WORKER_TIMEOUT_S = 10  # a worker without a heartbeat for this long is presumed dead
SOCKET_OPTIONS = {"socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}
_QUEUE_KEY_PREFIX = "weathercam:slots:"
_HEARTBEAT_KEY_PREFIX = "weathercam:alive:"
_REJECTION_KEY_PREFIX = "weathercam:refused:"

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, config: Config) -> None:
        if not config.workers:
            raise StationError('the config has no [workers]; add it, with broker = "redis://host/0"')
        url = config.workers.broker
        self.is_reachable = True
        self._redis = Redis.from_url(url, decode_responses=True, **SOCKET_OPTIONS)
        self.celery = Celery(broker=url)
        self.celery.conf.update(
            broker_read_url=url,  # unlike `broker`, these two override CELERY_BROKER_URL in the environment
            broker_write_url=url,
            broker_transport_options=SOCKET_OPTIONS | {"max_retries": 0},
            broker_use_ssl=url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
            broker_connection_max_retries=None,
            task_publish_retry=False,
            task_ignore_result=True,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=0,
        )

    @contextmanager
    def track_errors(self) -> Iterator[None]:
        """Wrap every broker call in this. It suppresses errors, logs an outage once, and updates `is_reachable`."""
        try:
            yield
        except (RedisError, KombuError, OSError) as error:
            if self.is_reachable:
                log.error("The broker is unavailable; retrying: %s", error)
            self.is_reachable = False
        else:
            if not self.is_reachable:
                log.warning("The broker is available again")
            self.is_reachable = True

    def send_slot(self, worker: str, camera_name: str, slot: datetime) -> None:
        arguments = (camera_name, int(slot.timestamp()))
        self.celery.send_task(TASK_NAME, arguments, queue=build_worker_queue(worker))  # type: ignore[arg-type]

    def list_live_workers(self) -> dict[str, datetime | None]:
        """Return each live worker's oldest uncommitted slot, by worker name."""
        keys = list(self._redis.scan_iter(f"{_HEARTBEAT_KEY_PREFIX}*", count=1000))
        return {
            key.removeprefix(_HEARTBEAT_KEY_PREFIX): datetime.fromtimestamp(float(epoch_s), UTC) if epoch_s else None
            for key, epoch_s in zip(keys, self._redis.mget(keys) if keys else [], strict=True)
        }

    def send_worker_heartbeat(self, worker: str, oldest_uncommitted: datetime | None) -> str | None:
        """Mark `worker` as live. Return the rejection reason if the scheduler has rejected it."""
        epoch_s = oldest_uncommitted.timestamp() if oldest_uncommitted else ""
        self._redis.set(_HEARTBEAT_KEY_PREFIX + worker, epoch_s, ex=WORKER_TIMEOUT_S)
        rejection_reason = self._redis.get(_REJECTION_KEY_PREFIX + worker)
        return str(rejection_reason) if rejection_reason else None

    def reject_worker(self, worker: str, reason: str) -> None:
        self._redis.set(_REJECTION_KEY_PREFIX + worker, reason, ex=WORKER_TIMEOUT_S)

    def deregister_worker(self, worker: str) -> None:
        self._redis.delete(_HEARTBEAT_KEY_PREFIX + worker, _QUEUE_KEY_PREFIX + worker)


def build_worker_queue(worker: str) -> Queue:
    # Declaring it would leave a key behind for every worker that ever ran.
    return Queue(_QUEUE_KEY_PREFIX + worker, no_declare=True)
