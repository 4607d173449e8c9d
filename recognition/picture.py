"""`read_picture`, of the public Python API."""

from pathlib import Path

from weathercam.recognition.imaging.decoding import MAX_BYTES, DecodedImage, ImageError, decode_image


def read_picture(path: str | Path) -> DecodedImage:
    try:
        with Path(path).open("rb") as file:
            return decode_image(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise ImageError(f"cannot read the file: {error.strerror}") from error
