"""Applies a camera's current mask to stored images, which may be older than the mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from weathercam.storage.repositories.images import ImageStore

if TYPE_CHECKING:
    from weathercam.recognition.imaging.transforms import Box


@dataclass(frozen=True)
class MaskedImageStore(ImageStore):
    get_mask: Callable[[int, datetime], Sequence[Box]]  # by camera id and time

    def read_image(self, camera_id: int, observed_at: datetime) -> bytes | None:
        jpeg = super().read_image(camera_id, observed_at)
        if not (jpeg and (mask := self.get_mask(camera_id, observed_at))):
            return jpeg
        # Imported here, so that commands such as `export` do not load the imaging libraries.
        from weathercam.recognition.imaging.decoding import ImageError, decode_image, encode_thumbnail
        from weathercam.recognition.imaging.masking import apply_mask

        try:
            return encode_thumbnail(apply_mask(decode_image(jpeg), mask))
        except ImageError:
            return None
