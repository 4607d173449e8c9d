"""Maps free-text weather descriptions to weather classes."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import cache

from weathercam.monitor.errors import StationError
from weathercam.recognition.classes import (
    CLASS_SYNONYMS,
    CLEAR,
    DRY,
    FAIR_WEATHER,
    FOG,
    NOT_FOG,
    OVERCAST,
    RAIN,
    SNOW,
    is_valid_class_name,
    normalize_class_name,
)

FROZEN = "(frozen)"  # hail and sleet: not a class, but they override fog and sky cover, as other precipitation does
OBSCURED = "(obscured)"  # a sky hidden by something other than fog: not a class, but it overrides sky cover
PRECEDENCE = (SNOW, RAIN, FROZEN, FOG, OBSCURED)  # highest first; a user-defined class is higher still
# Phrases and METAR codes that descriptions use in addition to CLASS_SYNONYMS. Those under "" are ignored.
DESCRIPTION_PHRASES = {
    CLEAR: "fair, cloudless, no cloud, no clouds, blue sky, blue skies, partly cloudy, few clouds, scattered cloud,"
    " scattered clouds, partially cloudy, sky is clear, dégagé, skc, clr, ncd, few, sct",
    OVERCAST: "dull, grey, gray, broken cloud, broken clouds, overcast clouds, nuageux, couvert, bkn, ovc, vv",
    FOG: "ice fog, rime fog, brouillard, fg, fzfg",
    RAIN: "raining, rainfall, drizzle, drizzly, drizzling, shower, showers, showery, downpour, pouring,"
    " pluie, bruine, averses de pluie, ra, dz, shra, tsra, fzra, fzdz, radz",
    SNOW: "snowing, snowfall, flurries, blizzard, snow grains, snow pellets,"
    " neige, averses de neige, neige en grains, neige roulée, sn, shsn, sg, gs",
    DRY: "dry",
    FROZEN: "hail, hail showers, sleet, sleet showers, ice pellets, ice pellet showers, ice crystals,"
    " grêle, grésil, granules de glace, cristaux de glace, unknown precipitation, pl, gr, ic, up",
    OBSCURED: "obscured, sandstorm, sand storm, duststorm, dust storm, ss, ds",
    "": "mist, misty, haze, hazy, smoke, dust, sand, blowing snow, drifting snow, blowing dust, blowing sand,"
    " shallow fog, patchy fog, fog patches, thunder, thunderstorm, thunderstorms, wind, windy, breezy, calm,"
    " cold, cool, mild, warm, hot, humid, frost, frosty, br, hz, fu, du, sa, va, py, cavok, nsc,"
    " light, slight, moderate, heavy, dense, thick, steady, continuous, intermittent, freezing, very, mostly, mainly,"
    " bright, sky, skies, and, with, a, intensity, extreme,"
    " généralement, faible, modérée, modérées, forte, fortes, verglaçant, verglaçante, brume, brume sèche, fumée,"
    " orages, poudrerie, poudrerie élevée",
}
NEGATIONS = {"no", "not", "non", "without"}
MAX_DESCRIPTION_LENGTH = 500
_CLAUSE_END = re.compile(r"[,;.\n]|\bbut\b")
_TOKEN = re.compile(r"[^\W_]+|[^\s_\-+/&()!\0]")


class UnknownWordsError(ValueError):
    """The description has an unknown word, which could change its meaning, as in "rain stopped"."""


class Vocabulary:
    """The built-in phrases, extended or overridden by `phrase_classes`."""

    def __init__(self, phrase_classes: Mapping[str, str]) -> None:
        self._user_classes = {_normalize_text(text): _parse_class_name(name) for text, name in phrase_classes.items()}
        classes = {phrase: name for name, phrases in DESCRIPTION_PHRASES.items() for phrase in phrases.split(", ")}
        classes |= {word: name for name, synonyms in CLASS_SYNONYMS.items() for word in (name, *synonyms)}
        classes |= {name: name for name in self._user_classes.values()} | self._user_classes
        self._class_by_tokens = {_split_tokens(phrase): name for phrase, name in classes.items()}
        self._max_token_count = max(map(len, self._class_by_tokens))
        self.parse_phenomena = cache(self._parse_phenomena)

    def parse_weather(self, description: str) -> str | None:
        """Return the class that `description` names, or None if it names none or has an unknown word."""
        try:
            return select_class(self.parse_phenomena(description))
        except UnknownWordsError:
            return None

    def _parse_phenomena(self, description: str) -> frozenset[str]:
        if len(description) > MAX_DESCRIPTION_LENGTH:
            raise UnknownWordsError
        description = _normalize_text(description)
        if description in self._user_classes:
            return frozenset({self._user_classes[description]} - {""})
        clauses = _CLAUSE_END.split(description)
        return frozenset(name for clause in clauses for name in self._parse_clause(clause) if name)

    def _parse_clause(self, clause: str) -> Iterable[str]:
        """Yield the class of each phrase in `clause`, by longest match. A negation applies to the end of the clause."""
        tokens, is_negated = _split_tokens(clause), False
        while tokens:
            lengths = range(self._max_token_count, 0, -1)
            phrase_length = next((length for length in lengths if tokens[:length] in self._class_by_tokens), 0)
            if phrase_length and not is_negated:
                yield self._class_by_tokens[tokens[:phrase_length]]
            elif not phrase_length and tokens[0] in NEGATIONS and len(tokens) > 1:
                is_negated = True
            elif not phrase_length and not (is_negated and tokens[0] in ("or", "nor")):
                raise UnknownWordsError
            tokens = tokens[phrase_length or 1 :]


def select_class(phenomena: Set[str]) -> str | None:
    """Return the one of `phenomena` with the highest precedence. Clear together with overcast gives None."""
    names = set(phenomena)
    if user_classes := names.difference(FAIR_WEATHER, PRECEDENCE, [DRY]):
        return min(user_classes)
    for name in PRECEDENCE:
        if name in names:
            return None if name in (FROZEN, OBSCURED) else name
    if len(names) > 1:
        names -= {DRY}
    return names.pop() if len(names) == 1 else None


def _normalize_text(text: str) -> str:
    return normalize_class_name(text.replace("\n", ","))


def _split_tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text))


def _parse_class_name(text: str) -> str:
    if (name := _normalize_text(text)) and name not in (DRY, NOT_FOG) and not is_valid_class_name(name):
        raise StationError(f'--word: "{text}" cannot be a class name. Use a word such as fog, snow or smoke.')
    return name
