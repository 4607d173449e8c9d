"""The Flask application."""

import logging

from flask import Flask, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable

from weathercam.monitor.camera_models.retraining import BackgroundTrainer
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.errors import StationError
from weathercam.monitor.station import Station
from weathercam.monitor.web import filters, security
from weathercam.monitor.web.routes import (
    alerts,
    api,
    camera,
    corrections,
    dashboard,
    downloads,
    images,
    metrics,
    review,
)
from weathercam.storage.database.connection import StorageError

MAX_REFRESH_INTERVAL_S = 15

log = logging.getLogger(__name__)


def create_app(station: Station) -> Flask:
    app = Flask(__name__)
    app.extensions.update(station=station, trainer=BackgroundTrainer(station))
    app.json = api.JsonProvider(app)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.undefined = StrictUndefined  # a renamed field must fail, not render as empty
    app.jinja_env.filters.update(filters.FILTERS)
    intervals_s = [camera_config.interval.total_seconds() for camera_config in station.config.cameras]
    app.jinja_env.globals["refresh_s"] = int(min([MAX_REFRESH_INTERVAL_S, *intervals_s]))
    app.before_request(security.AccessControl(station.config.web).authorize_request)
    app.after_request(security.add_security_headers)
    for module in (dashboard, camera, review, alerts, corrections, downloads, images, api, metrics):
        app.register_blueprint(module.blueprint)
    app.register_error_handler(HTTPException, _handle_http_error)
    app.register_error_handler(StationError, lambda error: _handle_http_error(BadRequest(redact_secrets(str(error)))))
    app.register_error_handler(StorageError, _handle_storage_error)
    return app


def _handle_http_error(error: HTTPException) -> ResponseReturnValue:
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    expects_json = request.path.startswith(("/api/", "/healthz", "/metrics"))
    body = jsonify(error=error.description) if expects_json else render_template("error.html", error=error)
    return body, error.code or 500, headers


def _handle_storage_error(error: StorageError) -> ResponseReturnValue:
    log.warning("%s", error)
    return _handle_http_error(ServiceUnavailable("The database is not available. See the log.", retry_after=30))
