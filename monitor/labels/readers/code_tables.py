"""Numeric codes for present weather and visibility. WMO tables are those of the Manual on Codes (WMO-No. 306)."""

from collections.abc import Iterable, Mapping

from weathercam.monitor.labels.vocabulary import FROZEN, OBSCURED
from weathercam.recognition.classes import CLEAR, DRY, FOG, OVERCAST, RAIN, SNOW


def _invert(codes_by_phenomenon: Mapping[str, Iterable[int]]) -> dict[int, str]:
    return {code: phenomenon for phenomenon, codes in codes_by_phenomenon.items() for code in codes}


# As in METAR, weather at a distance, in patches or in the preceding hour does not count, and rain with snow is snow.
_WMO_4677 = _invert(  # ww, from a manned station
    {
        DRY: [*range(30), 36, 37, 40, 41],
        OBSCURED: [*range(30, 36), 38, 39, 98],
        FOG: range(42, 50),
        RAIN: [*range(50, 68), 80, 81, 82, 91, 92, 95, 97],
        SNOW: [*range(68, 76), 77, 78, *range(83, 87)],
        FROZEN: [76, 79, *range(87, 91), 93, 94, 96, 99],
    }
)
_WMO_4680 = _invert(  # wawa, from an automatic station. FROZEN includes precipitation of unknown type.
    {
        DRY: [*range(6), 10, 12, 18, *range(20, 27), 28, 31, 91, 94],
        OBSCURED: [27, 29, 99],
        FOG: [30, *range(32, 36)],
        RAIN: [43, 44, 47, 48, *range(50, 59), *range(60, 67), *range(81, 85), 92, 95],
        SNOW: [67, 68, *range(70, 74), 77, 85, 86, 87],
        FROZEN: [11, 40, 41, 42, 45, 46, 74, 75, 76, 78, 80, 89, 90, 93, 96],
    }
)
WEATHER_CODE_TABLES = {
    # BUFR table 0 20 003 continues table 4677 with table 4680 from 100. 508 is "no significant phenomenon".
    "ww": _WMO_4677 | {100 + code: phenomenon for code, phenomenon in _WMO_4680.items()} | {508: DRY},
    "wawa": _WMO_4680,
    "wmo": dict(_WMO_4677.items() & _WMO_4680.items()),  # for a column that does not name its table
    "open-meteo": _WMO_4677 | {0: CLEAR, 1: CLEAR, 3: OVERCAST},
    "meteostat": _invert(
        {
            CLEAR: [1, 2],
            OVERCAST: [3, 4],
            FOG: [5, 6],
            RAIN: [*range(7, 12), 17, 18],
            SNOW: [14, 15, 16, 21, 22],
            FROZEN: [12, 13, 19, 20, 24],
            OBSCURED: [23, 25, 26, 27],  # storms, with or without precipitation
        }
    ),
}
MANNED_STATION_INDICATORS = {"1", "4"}  # values of ix (table 1860) for which the code is from table 4677

# VV (table 4377). Each code is the lower bound of its range, except 00 and 90, which are "less than".
VISIBILITY_M_BY_CODE = {
    0: 50,
    **{code: 100 * code for code in range(1, 51)},
    **{code: 1000 * (code - 50) for code in range(56, 81)},
    **{code: 30_000 + 5000 * (code - 80) for code in range(81, 89)},
    89: 70_000,
    **dict(enumerate((25, 50, 200, 500, 1000, 2000, 4000, 10_000, 20_000, 50_000), start=90)),
}
