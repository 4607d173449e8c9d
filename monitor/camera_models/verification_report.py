"""Formats a camera's verification as text tables or as JSON."""

from typing import Any

from weathercam.monitor.camera_models.verification import Verification
from weathercam.recognition.evaluation.metrics import Contingency, format_table
from weathercam.recognition.models.visibility import TOLERANCE_FACTOR

COLUMNS = ("hits", "misses", "false alarms", "POD", "FAR", "CSI", "bias")


def format_verification(result: Verification) -> str:
    sections = ["\n".join([f"{result.camera}: {result.model}, {_describe_protocol(result)}", *result.notes])]
    if result.scores:
        months = [
            [month, name, *_list_cells(scores.contingency(name))]
            for month, scores in result.scores_by_month.items()
            for name in scores.predicted_classes
        ]
        sections += [f"By class\n{result.scores}", f"By month\n{format_table(months, ['month', 'class', *COLUMNS])}"]
    if result.episodes:
        rows = [
            [name, *_list_cells(scores.counts), *map(_format_minutes, (scores.median_delay_min, scores.max_delay_min))]
            for name, scores in result.episodes.items()
        ]
        sections.append(f"By episode\n{format_table(rows, ['class', *COLUMNS, 'median alert delay', 'longest'])}")
    if result.visibility_within_tolerance is not None:
        fraction = f"{result.visibility_within_tolerance:.3f} of {result.visibility_frame_count} frames"
        sections.append(f"Visibility is within a factor of {TOLERANCE_FACTOR} on {fraction}")
    return "\n\n".join(sections)


def serialize_verification(result: Verification) -> dict[str, Any]:
    episodes = {
        name: scores.counts.to_json()
        | {"median_delay_min": scores.median_delay_min, "longest_delay_min": scores.max_delay_min}
        for name, scores in result.episodes.items()
    }
    return {
        "camera": result.camera,
        "model": result.model,
        "protocol": _describe_protocol(result),
        "notes": result.notes + (result.scores.notes if result.scores else []),
        **(result.scores.to_json() if result.scores else {}),
        "months": {month: scores.to_json() for month, scores in result.scores_by_month.items()},
        "episodes": episodes,
        "visibility": {
            "frames": result.visibility_frame_count,
            "factor": TOLERANCE_FACTOR,
            "within": result.visibility_within_tolerance,
        },
    }


def _describe_protocol(result: Verification) -> str:
    day_counts = {
        "that it did not learn from": result.unseen_day_count,
        "held out in turn, with the model refitted without them": result.refitted_day_count,
    }
    parts = [f"{count} {'day' if count == 1 else 'days'} {text}" for text, count in day_counts.items() if count]
    return "on " + " and ".join(parts)


def _list_cells(counts: Contingency) -> list[object]:
    return [counts.hits, counts.misses, counts.false_alarms, counts.pod, counts.far, counts.csi, counts.bias]


def _format_minutes(delay_min: float | None) -> str | None:
    return None if delay_min is None else f"{delay_min:.0f} min"
