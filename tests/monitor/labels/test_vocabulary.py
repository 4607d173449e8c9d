import pytest

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.vocabulary import UnknownWordsError, Vocabulary

DESCRIPTIONS_BY_CLASS = {
    "clear": [
        "Sunny",
        "Mainly Clear",
        "partly cloudy",
        "no clouds",
        "CLEAR SKIES.",
        "sunny, no fog",
        "dry and bright, sun",
    ],
    "overcast": ["Mostly Cloudy", "Cloudy", "cloudy no rain", "overcast, mist", "grey but not raining", "no fog; dull"],
    "fog": ["Foggy", "Freezing Fog", "dense fog!", "no rain, fog", "overcast/fog", "FG"],
    "rain": [
        "light rain",
        "Rain,Fog",
        "Drizzle",
        "Thunderstorms,Rain Showers",
        "sun & showers",
        "-RA",
        "Rain,Ice Pellets",
    ],
    "snow": ["Snow Showers", "Rain,Snow,Fog", "Rain Showers,Snow Pellets"],
    None: [
        *("no rain", "not foggy", "no_fog", "no rain or fog", "without rain", "Mist", "Haze"),
        *("Thunderstorms", "Ice Pellets,Fog", "Blowing Snow", "fog patches", "sunny and cloudy", "hail showers"),
    ],
}


@pytest.mark.parametrize(
    ("text", "weather"), [(text, name) for name, texts in DESCRIPTIONS_BY_CLASS.items() for text in texts]
)
def test_description_maps_to_class(text, weather):
    assert Vocabulary({}).parse_weather(text) == weather


@pytest.mark.parametrize(
    "text",
    ["pea soup", "rain stopped", "fog clearing", "rain: no", "rain - no", "fog free", "fog?", "rain or fog", "3", "☔"],
)
def test_description_with_unknown_word_is_rejected(text):
    with pytest.raises(UnknownWordsError):
        Vocabulary({}).parse_phenomena(text)
    assert Vocabulary({}).parse_weather(text) is None


def test_user_phrases_extend_vocabulary():
    vocabulary = Vocabulary({"Pea Soup": "Fog", "smoky": "smoke", "1": "clear", "patches": "", "fog?": "fog"})
    texts = ["thick pea-soup", "smoky, cloudy", "smoke", "1", "rain patches", "no pea soup", "Fog?"]
    assert [vocabulary.parse_weather(text) for text in texts] == ["fog", "smoke", "smoke", "clear", "rain", None, "fog"]


@pytest.mark.parametrize("name", ["=cmd()", "night", "camera", "x" * 40])
def test_invalid_or_reserved_class_name_is_rejected(name):
    with pytest.raises(StationError, match="cannot be a class"):
        Vocabulary({"odd": name})
