"""Count conversations by label, main intent and finding."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from turnsense.calls.metrics import compute_call_metrics
from turnsense.calls.rows import get_findings, get_main_intent
from turnsense.dialogue import OUT_OF_SCOPE, Dialogue, Status
from turnsense.errors import InputError
from turnsense.explore.summary.periods import PERIODS
from turnsense.explore.summary.splits import DateSplit, FieldSplit
from turnsense.tasks.classification.fields import CARD_PREFIXES, format_value, get_labels, normalise_value
from turnsense.timestamps import DATE_FIELDS

NO_INTENT = "(no intent)"
_MAX_VALUE_COUNT = 50_000
_SECTION_TITLES = {"intent": "Main intent", "finding": "Finding"}


class Label(NamedTuple):
    """`kind` is `intent`, `finding`, `dialogue_labels.FIELD`, or `labels.FIELD` for a field of turns."""

    kind: str
    name: str
    status: Status | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.status})" if self.status else self.name


class Count(Struct):
    """A number of conversations: in total, and for each value of the split that has any."""

    total: int
    split: dict[str, int]


class Summary(Struct):
    """`conversations.split` lists every value: periods in time order, and others by descending size."""

    by: str | None
    by_date: bool
    conversations: Count
    counts: dict[Label, Count]  # dialogue labels, intents, turn labels, findings; most frequent first
    metrics: dict[str, float] = {}  # the mean of each call metric, over the conversations that have it
    split_metrics: dict[str, dict[str, float]] = {}  # `metrics` for each value of the split

    def iterate_sections(self) -> Iterator[tuple[str, dict[Label, Count]]]:
        """Yield the title and the counts of each kind of label."""
        for kind in dict.fromkeys(label.kind for label in self.counts):
            field = kind.partition(".")[2]
            title = f"{field} (in any turn)" if kind.startswith(CARD_PREFIXES["turn"]) else field
            yield (
                _SECTION_TITLES.get(kind, title),
                {label: count for label, count in self.counts.items() if label.kind == kind},
            )


def summarise(
    dialogues: Iterable[Dialogue],
    by: str | None = None,
    *,
    date: str | None = None,
    day_first: bool | None = None,
) -> Summary:
    """Count tagged or labelled `dialogues` in one pass.

    `by` is a field of `meta` or `labels`, or `day`, `week` or `month`. For a period, `date` names the field
    if its name is unusual, and `day_first` resolves 03/04/2026 if no other date does.
    """
    split = _create_split(by, date, day_first)
    sizes: Counter[Hashable] = Counter()
    counts_by_key: defaultdict[Hashable, Counter[Label]] = defaultdict(Counter)
    totals: Counter[Label] = Counter()
    spellings: dict[Hashable, Label] = {}
    metrics_by_key: defaultdict[Hashable, _MetricTotals] = defaultdict(_MetricTotals)
    for dialogue in dialogues:
        if not dialogue.turns:
            continue
        sizes[key := split and split.get_key(dialogue)] += 1
        labels = {spellings.setdefault(_get_label_key(label), label) for label in _iterate_labels(dialogue)}
        counts_by_key[key].update(labels)
        totals.update(labels)
        metrics_by_key[key].add_dialogue(dialogue)
        if len(sizes) > _MAX_VALUE_COUNT:
            raise InputError(
                f"{by!r} has over {_MAX_VALUE_COUNT:,} values, the limit. Split by a field with fewer."
            )
    if totals[Label("intent", NO_INTENT)] == sizes.total():
        del totals[Label("intent", NO_INTENT)]
    if not totals:
        raise InputError(
            "No conversation has a label, an intent or a finding. Tag them first, with `turnsense tag`."
        )
    order = sorted(
        totals, key=lambda label: (label.kind == "finding", label.kind, -totals[label], str(label))
    )
    counts = {label: Count(totals[label], {}) for label in order}
    conversations = Count(sizes.total(), {})
    split_metrics = {}
    for column, keys in (split.build_columns(sizes) if split else {}).items():
        conversations.split[column] = sum(sizes[key] for key in keys)
        split_metrics[column] = _compute_means(metrics_by_key[key] for key in keys)
        for label, count in sum((counts_by_key[key] for key in keys), Counter[Label]()).items():
            if label in counts:
                counts[label].split[column] = count
    means = _compute_means(metrics_by_key.values())
    return Summary(by, isinstance(split, DateSplit), conversations, counts, means, split_metrics)


class _MetricTotals(Struct):
    """The sum of each call metric, and the number of conversations that have it."""

    totals: dict[str, tuple[float, int]] = {}

    def add_value(self, name: str, value: float, count: int = 1) -> None:
        total, total_count = self.totals.get(name, (0.0, 0))
        self.totals[name] = total + value, total_count + count

    def add_dialogue(self, dialogue: Dialogue) -> None:
        metrics = compute_call_metrics(dialogue)
        for name in metrics.__struct_fields__:
            if isinstance(value := getattr(metrics, name), int | float):
                self.add_value(name, value)


def _compute_means(groups: Iterable[_MetricTotals]) -> dict[str, float]:
    merged = _MetricTotals()
    for group in groups:
        for name, (total, count) in group.totals.items():
            merged.add_value(name, total, count)
    return {name: round(total / count, 4) for name, (total, count) in merged.totals.items()}


def _create_split(by: str | None, date: str | None, day_first: bool | None) -> FieldSplit | None:
    name = (by or "").strip().casefold()
    for period in PERIODS:
        if period == {"date": "day"}.get(name, name):
            return DateSplit([date.removeprefix("meta.")] if date else DATE_FIELDS, period, day_first)
    if (date, day_first) != (None, None):
        raise InputError(
            "--date, --day-first and --month-first require a split by date. Add --by day, week or month."
        )
    return FieldSplit(by.strip().removeprefix("meta.")) if by else None


def _iterate_labels(dialogue: Dialogue) -> Iterator[Label]:
    is_out_of_scope = any(turn.intent is None for turn in dialogue.turns)
    yield Label("intent", get_main_intent(dialogue) or (OUT_OF_SCOPE if is_out_of_scope else NO_INTENT))
    for finding in get_findings(dialogue):
        yield Label("finding", finding.concept, finding.status)
    for field, value in get_labels(dialogue).items():
        yield Label(CARD_PREFIXES["dialogue"] + field, format_value(value))
    for turn in dialogue.turns:
        for field, value in get_labels(turn).items() if turn.labels else ():
            if value is not None:
                yield Label(CARD_PREFIXES["turn"] + field, format_value(value))


def _get_label_key(label: Label) -> Hashable:
    """Concepts and label values are compared as in training: regardless of letter case."""
    return label if label.kind == "intent" else (label.kind, normalise_value(label.name), label.status)
