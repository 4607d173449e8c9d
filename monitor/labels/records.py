"""The options and the results of the label readers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo

UNKNOWN_WORDS = 'unknown words (say what they mean with --word "WORDS=CLASS")'
MAX_EXAMPLES_SHOWN = 4
MAX_UNKNOWN_WORDS_SHOWN = 100


@dataclass(frozen=True, slots=True)
class LabelRecord:
    """The weather or visibility at `observed_at` or, if `ended_at` is set, in [observed_at, ended_at)."""

    observed_at: datetime
    weather: str | None = None
    visibility_m: int | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True)
class ImportOptions:
    """Command-line options for ambiguous input. A zone or unit in the file takes precedence."""

    zone: tzinfo | None = None
    date_order: str | None = None
    unit: str | None = None
    decimal_mark: str | None = None  # "point" or "comma"
    month: date | None = None
    station_id: str | None = None
    column_names: Mapping[str, str] = field(default_factory=dict)  # by role
    phrase_classes: Mapping[str, str] = field(default_factory=dict)  # phrase: class, or "" to ignore the phrase


class SkipCounter:
    """Counts skipped input by reason and example."""

    def __init__(self) -> None:
        self._examples_by_reason: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, reason: str, example: str = "") -> None:
        self._examples_by_reason[reason][example] += 1

    def format_lines(self) -> list[str]:
        lines = []
        for reason, examples in self._examples_by_reason.items():
            limit = MAX_UNKNOWN_WORDS_SHOWN if reason == UNKNOWN_WORDS else MAX_EXAMPLES_SHOWN
            top_examples = examples.most_common(limit)
            shown = [f"{text} ({count:,})" if count > 1 else text for text, count in top_examples if text]
            if len(examples) > limit:
                shown.append("...")
            lines.append(f"{examples.total():9,}  {reason}{': ' if shown else ''}{', '.join(shown)}")
        return lines
