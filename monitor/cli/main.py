"""The `weathercam` command."""

import errno
import os
from typing import Any

import click

from weathercam.monitor.cli import (
    backup,
    cameras,
    classify,
    evaluate,
    exports,
    labels,
    models,
    record,
    replay,
    service,
    setup,
)
from weathercam.monitor.cli.options import config_option
from weathercam.monitor.errors import StationError


class ErrorHandlingGroup(click.Group):
    """Reports expected errors as a redacted message, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from weathercam.monitor.config.redaction import redact_secrets
            from weathercam.storage.database.connection import StorageError

            if isinstance(error, StationError | StorageError):
                raise click.ClickException(redact_secrets(str(error))) from error
            if isinstance(error, OSError) and error.errno != errno.EPIPE:
                cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
                raise click.ClickException(redact_secrets(cause)) from error
            raise


@click.group(cls=ErrorHandlingGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="weathercam")
@config_option
@click.option("--quiet", "-q", is_flag=True, help="Log only warnings and errors.")
def cli(quiet: bool) -> None:
    """Turn fixed cameras into an automatic weather station."""
    from weathercam.monitor.logs import configure_logging

    configure_logging(quiet)


COMMANDS = [
    setup.init_config,
    setup.check_setup,
    service.run_station,
    service.observe_once,
    service.start_worker,
    service.start_demo,
    cameras.show_status,
    cameras.mute_camera,
    cameras.unmute_camera,
    cameras.rename_camera,
    cameras.mask_images,
    classify.classify_images,
    evaluate.evaluate_accuracy,
    replay.replay_frames,
    exports.export_view,
    exports.write_report,
    record.correct_weather,
    record.close_month,
    labels.manage_labels,
    models.train_model,
    models.reclassify_camera,
    models.manage_models,
    backup.back_up_station,
    backup.restore_station,
]
for command in COMMANDS:
    cli.add_command(command)


def main() -> None:
    # Frames are already processed in parallel, so BLAS threads would only compete for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cli(prog_name="weathercam")
