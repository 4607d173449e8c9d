"""Downloads archived METAR reports from the Iowa Environmental Mesonet."""

import logging
import math
from datetime import datetime, timedelta
from time import sleep

import requests
import tenacity

from weathercam.monitor.common.formatting import quote_value
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.config.validators import normalize_airport_code
from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers.files import MAX_FILE_BYTES, LabelReader
from weathercam.monitor.labels.readers.metar import normalize_station_id
from weathercam.storage.timestamps import format_timestamp

REQUEST_INTERVAL_S = 1.1  # the service allows one request per second per IP address
MAX_ATTEMPTS = 6  # with exponential backoff, 68 s in total
TIMEOUT_S = 120
REQUEST_PERIOD = timedelta(days=366)  # about 2 MB per response
RETRY_STATUS_CODES = (429, 500, 502, 503, 504)
BASE_QUERY: dict[str, str | list[str]] = {
    "data": ["metar", "vsby", "wxcodes", "skyc1", "skyc2", "skyc3", "skyc4"],  # the rest replace a missing METAR
    "report_type": ["3", "4"],  # routine and special reports, but not the five-minute ones
    "tz": "UTC",
    "format": "onlycomma",
}

log = logging.getLogger(__name__)


class _TransientError(StationError):
    """A request failed, but a retry may succeed."""


def wait_between_requests() -> None:
    sleep(REQUEST_INTERVAL_S)


def fetch_metar_reports(
    reader: LabelReader, url: str, station_id: str, start: datetime, end: datetime, *, max_attempts: int = MAX_ATTEMPTS
) -> None:
    """Download the reports of `station_id` from `start` to `end` inclusive into `reader`."""
    try:
        icao_code = normalize_airport_code(station_id)
    except ValueError as error:
        raise StationError(f"--station {quote_value(station_id)} {error}.") from None
    has_reports = False
    exclusive_end = end + timedelta(minutes=1)
    for index in range(math.ceil((exclusive_end - start) / REQUEST_PERIOD)):
        if index:
            wait_between_requests()
        period_start = start + index * REQUEST_PERIOD
        bounds = format_timestamp(period_start), format_timestamp(min(period_start + REQUEST_PERIOD, exclusive_end))
        log.info("fetching the reports of %s from %s to %s", icao_code, *bounds)
        query = BASE_QUERY | {"station": normalize_station_id(icao_code), "sts": bounds[0], "ets": bounds[1]}
        data = _download_with_retries(url, query, max_attempts)
        lines = [line for line in data.splitlines() if line and not line.startswith(b"#")]
        if not (lines and lines[0].startswith(b"station,valid")):
            raise StationError(f"the response is not a report table: {_quote_body(data)}. Nothing was imported.")
        if len(lines) > 1:
            has_reports = True
            reader.read_bytes(f"{icao_code} from {period_start:%Y-%m-%d}", data)
    if not has_reports:
        raise StationError(
            f"the service has no reports of {icao_code} from {start:%Y-%m-%d} to {end:%Y-%m-%d}. "
            "Check that this is the airport's four-letter ICAO code (CYVR, not YVR)."
        )


def _download_with_retries(url: str, query: dict[str, str | list[str]], max_attempts: int) -> bytes:
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_TransientError),
        stop=tenacity.stop_after_attempt(max_attempts),
        wait=tenacity.wait_exponential(multiplier=2 * REQUEST_INTERVAL_S),
        before_sleep=lambda state: log.warning("%s; retrying", state.outcome and state.outcome.exception()),
        sleep=sleep,
        reraise=True,
    )
    try:
        return retrying(_download_body, url, query)
    except StationError as error:
        raise StationError(f"{error}. Nothing was imported.") from None


def _download_body(url: str, query: dict[str, str | list[str]]) -> bytes:
    data = bytearray()
    try:
        with requests.get(url, query, headers={"User-Agent": "weathercam"}, timeout=TIMEOUT_S, stream=True) as response:
            for chunk in response.iter_content(chunk_size=65536):
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    raise StationError(f"the response exceeds {MAX_FILE_BYTES // 10**6} MB")
    except requests.RequestException as error:
        is_transient = isinstance(error, requests.ReadTimeout | requests.exceptions.ChunkedEncodingError)
        message = f"the service cannot be reached ({redact_secrets(str(error))})"
    else:
        if response.status_code == requests.codes.ok:
            return bytes(data)
        is_transient = response.status_code in RETRY_STATUS_CODES
        message = f"the service returned HTTP {response.status_code}: {_quote_body(bytes(data))}"
    raise _TransientError(message) if is_transient else StationError(message)


def _quote_body(data: bytes) -> str:
    return quote_value(redact_secrets(data[:200].decode(errors="replace").strip()))
