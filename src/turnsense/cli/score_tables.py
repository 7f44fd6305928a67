"""An evaluation as tables for a terminal."""

from collections.abc import Mapping

from turnsense.cli.terminal import create_table, escape_controls, print_renderable, truncate_text
from turnsense.dialogue import OUT_OF_SCOPE
from turnsense.evaluation import Evaluation, Example
from turnsense.evaluation.comparison import Comparison
from turnsense.registry import get_tasks

_MAX_CONFUSION_COUNT = 5
_MAX_EXAMPLE_COUNT = 2


def show_evaluation(result: Evaluation) -> None:
    """The overall scores come last, where they stay on the screen."""
    for kind in result.labels:
        _show_labels(result, kind)
        _show_confusions(result, kind)
    if result.thresholds:
        _show_thresholds(result)
    show_scores(result.scores, f"Over {result.turns:,} turns")
    if result.comparison:
        _show_comparison(result.comparison)


def _show_thresholds(result: Evaluation) -> None:
    rows = create_table("Threshold", "Accepted", "Accuracy if accepted", "Overall accuracy", numbers=3)
    for row in result.thresholds:
        percentages = row.accepted, row.accepted_accuracy, row.overall_accuracy
        rows.add_row(f"{row.threshold:g}", *(f"{value:.1f}" for value in percentages))
    print_renderable(rows)


def _show_comparison(comparison: Comparison) -> None:
    for heading, examples in (
        (f"Fixed turns: {comparison.fixed_count:,}", comparison.fixed),
        (f"Broken turns: {comparison.broken_count:,}", comparison.broken),
    ):
        rows = create_table(heading)
        for example in examples:
            rows.add_row(_format_example(example))
        print_renderable(rows)
    rows = create_table("Against the other model", "Its score", "Difference", "95% interval", numbers=3)
    for name, row in comparison.differences.items():
        rows.add_row(
            name, f"{row.other_score:.2f}", f"{row.difference:+.2f}", f"{row.low:+.2f} to {row.high:+.2f}"
        )
    print_renderable(rows)


def _format_example(example: Example) -> str:
    return escape_controls(f"{example.dialogue}, turn {example.turn}: {truncate_text(example.text)}")


def show_scores(scores: Mapping[str, float], heading: str) -> None:
    rows = create_table(heading, "%", numbers=1)
    for name, value in scores.items():
        rows.add_row(escape_controls(name), f"{value:.2f}")
    print_renderable(rows)


def _show_labels(result: Evaluation, kind: str) -> None:
    rows = create_table(_get_heading(kind), "Precision", "Recall", "F1", "Support", numbers=4)
    for row in result.labels[kind]:
        scores = (f"{value:.1f}" for value in (row.precision, row.recall, row.f1))
        rows.add_row(_format_label(row.label, kind), *scores, f"{row.support:,}")
    print_renderable(rows)


def _show_confusions(result: Evaluation, kind: str) -> None:
    confusions = [confusion for confusion in result.confusions if confusion.kind == kind]
    if not confusions:
        return
    rows = create_table(
        "Gold", "Predicted", "Examples", "Count", title=f"{_get_heading(kind)} confusions", numbers=1
    )
    for confusion in confusions[:_MAX_CONFUSION_COUNT]:
        examples = map(_format_example, confusion.examples[:_MAX_EXAMPLE_COUNT])
        labels = _format_label(confusion.gold, kind), _format_label(confusion.predicted, kind)
        rows.add_row(*labels, "\n".join(examples), f"{confusion.count:,}")
    print_renderable(rows)


def _get_heading(kind: str) -> str:
    return next(
        metrics.heading for task in get_tasks() if (metrics := task.create_metrics()) and metrics.kind == kind
    )


def _format_label(label: str | None, kind: str) -> str:
    if label is None:
        return OUT_OF_SCOPE if kind == "intent" else "(nothing)"
    return escape_controls(label)
