"""The weather classes that a correction may name."""

from weathercam.monitor.common.formatting import quote_value
from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.vocabulary import Vocabulary
from weathercam.monitor.station import Station
from weathercam.recognition.classes import WEATHER_CLASSES, is_valid_class_name, normalize_class_name
from weathercam.storage.queries.history import is_class_in_use


def parse_weather_class(station: Station, text: str) -> str:
    """Return the built-in, declared or already used class that `text` names. "Foggy" is fog."""
    name, declared_classes = normalize_class_name(text), (*WEATHER_CLASSES, *station.config.classes)
    if name not in declared_classes:
        name = Vocabulary({}).parse_weather(name) or name
    if name in declared_classes:
        return name
    if is_valid_class_name(name):
        with station.database.begin_read() as connection:
            if is_class_in_use(connection, name):
                return name
    raise StationError(
        f"{quote_value(text)} is not a weather class. The classes are {', '.join(dict.fromkeys(declared_classes))}. "
        'To add one, list it at the top of the config, as in classes = ["smoke"]'
    )
