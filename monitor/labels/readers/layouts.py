"""Unpivots logbooks that have several reports in one row, so that each row has one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from weathercam.monitor.labels.readers import columns
from weathercam.monitor.labels.vocabulary import Vocabulary
from weathercam.monitor.timeparse.time_of_day import parse_time_of_day

MAX_REPORTS_PER_ROW = 48
_TIME_IN_NAME = re.compile(
    r"(?<![\d.:+-])(?:\d\d?[:.h]\d\d(?::00)?|\d\d[03]0|\d\d?(?= ?(?:[ap]m|z|utc)\b)|\bnoon)(?: ?(?:[ap]m|z|utc))?\b"
)

type _Report = dict[str, int | str]  # by output column name: the index of a source cell, or a constant


class Layout(NamedTuple):
    names: list[str]
    reports: Sequence[_Report] = ()  # empty for a table that already has one report per row
    shared_indices: Sequence[int] = ()  # the source columns that every report repeats; they come first in `names`
    omitted_names: Sequence[str] = ()

    def split_row(self, cells: list[str]) -> list[list[str]]:
        """Return a row for each report that `cells` fills in, and at least one so that its date is kept."""
        if not self.reports:
            return [cells]

        def get_cell(source: int | str) -> str:
            return source if isinstance(source, str) else cells[source].strip() if source < len(cells) else ""

        filled_reports = [
            report
            for report in self.reports
            if {get_cell(source).lower() for source in report.values() if isinstance(source, int)} - columns.NULL_VALUES
        ]
        shared_cells = [get_cell(index) for index in self.shared_indices]
        report_names = self.names[len(shared_cells) :]
        return [
            shared_cells + [get_cell(report.get(name, "")) for name in report_names]
            for report in filled_reports or [{}]
        ]


def find_layout(names: list[str], vocabulary: Vocabulary) -> Layout:
    """Recognize columns per time of day ("Weather 09:00") or per event ("Fog began", "Fog ended") in `names`."""
    roles = [columns.infer_role(name) for name in names]
    reports = _group_by_event(names, vocabulary)
    if not reports and not {"time", "hour", "start"}.intersection(roles) and {"date", "day"}.intersection(roles):
        reports = _group_by_time(names)
    if not 0 < len(reports) <= MAX_REPORTS_PER_ROW:
        return Layout(names)
    used_indices = {source for report in reports for source in report.values() if isinstance(source, int)}
    other_indices = [index for index in range(len(names)) if index not in used_indices]
    # A value outside the reports, such as the day's rainfall, has no time of day.
    shared_indices = [index for index in other_indices if roles[index] not in columns.VALUE_ROLES]
    report_names = list(dict.fromkeys(name for report in reports for name in report))
    omitted_names = [names[index] for index in other_indices if index not in shared_indices]
    return Layout([names[index] for index in shared_indices] + report_names, reports, shared_indices, omitted_names)


def _group_by_time(names: list[str]) -> list[_Report]:
    reports: dict[str, _Report] = {}
    for index, name in enumerate(map(columns.normalize_name, names)):
        if (match := _TIME_IN_NAME.search(name)) and parse_time_of_day(match[0]):
            remainder = " ".join(f"{name[: match.start()]} {name[match.end() :]}".replace("( )", "").split())
            value_name = remainder if columns.split_name_words(remainder) - {"utc", "gmt"} else "weather"
            if columns.infer_role(value_name) in columns.VALUE_ROLES:
                time_text = match[0] + (" utc" if re.search(r"\b(?:utc|gmt)\b", remainder) else "")
                reports.setdefault(time_text, {"time": time_text})[value_name] = index
    return list(reports.values())


def _group_by_event(names: list[str], vocabulary: Vocabulary) -> list[_Report]:
    reports: defaultdict[str, list[_Report]] = defaultdict(list)
    for index, name in enumerate(names):
        words = columns.split_name_words(name) - {"time", "utc", "local"}
        for bound, bound_words in (("start", columns.START_WORDS), ("end", columns.END_WORDS)):
            if words & bound_words and (event := vocabulary.parse_weather(" ".join(sorted(words - bound_words)))):
                if not reports[event] or bound in reports[event][-1]:
                    reports[event].append({"weather": event})
                reports[event][-1][bound] = index
    return [report for event_reports in reports.values() for report in event_reports if "start" in report]
