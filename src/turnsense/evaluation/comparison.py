"""Compare two models on the same dialogues, with a paired bootstrap over dialogues."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct

from turnsense.dialogue import Dialogue
from turnsense.tasks.metrics import Example

_RESAMPLE_COUNT = 2000
_MAX_EXAMPLE_COUNT = 20
Counts = Mapping[str, tuple[int, int]]  # score name -> its numerator and denominator


class ScoreDifference(Struct, frozen=True):
    """The model's score less the other's, in points, with its 95% interval."""

    other_score: float
    difference: float
    low: float
    high: float


class Comparison(Struct, frozen=True):
    """A turn is fixed if only the other model has an error in it, and broken if only this one has."""

    fixed_count: int
    broken_count: int
    fixed: list[Example]  # the first few
    broken: list[Example]
    differences: dict[str, ScoreDifference]


class ComparisonCounter:
    def __init__(self) -> None:
        self._dialogue_count = 0
        self._turn_counts: Counter[str] = Counter()
        self._examples: dict[str, list[Example]] = {"fixed": [], "broken": []}
        self._totals: dict[str, tuple[int, ...]] = {}
        # By score: how many dialogues have each tuple of both models' counts. Few tuples are distinct.
        self._patterns: defaultdict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)

    def update_counts(
        self,
        dialogue: Dialogue,
        error_indices: set[int],
        other_indices: set[int],
        counts: Counts,
        other_counts: Counts,
    ) -> None:
        """`counts` and `other_counts` are the two scorers' running totals after `dialogue`."""
        dialogue_id = self._dialogue_count if dialogue.id is None else dialogue.id
        self._dialogue_count += 1
        for name, indices in (
            ("fixed", other_indices - error_indices),
            ("broken", error_indices - other_indices),
        ):
            self._turn_counts[name] += len(indices)
            for index in sorted(indices)[: _MAX_EXAMPLE_COUNT - len(self._examples[name])]:
                text = "".join(turn.text for turn in dialogue.turns[index : index + 1])
                self._examples[name].append(Example(dialogue_id, index, text))
        for name in counts.keys() | other_counts.keys():
            totals = (*counts.get(name, (0, 0)), *other_counts.get(name, (0, 0)))
            previous = self._totals.get(name, (0, 0, 0, 0))
            self._patterns[name][tuple(new - old for new, old in zip(totals, previous, strict=True))] += 1
            self._totals[name] = totals

    def compute_comparison(self, score_names: list[str]) -> Comparison:
        differences = {name: self._compute_difference(name) for name in score_names if name in self._patterns}
        counts, examples = self._turn_counts, self._examples
        return Comparison(
            counts["fixed"], counts["broken"], examples["fixed"], examples["broken"], differences
        )

    def _compute_difference(self, name: str) -> ScoreDifference:
        import numpy as np

        patterns = self._patterns[name].copy()
        patterns[0, 0, 0, 0] += self._dialogue_count - patterns.total()
        frequencies = np.array(list(patterns.values()))
        resamples = np.random.default_rng(0).multinomial(
            self._dialogue_count, frequencies / self._dialogue_count, _RESAMPLE_COUNT
        )
        totals = np.vstack([frequencies, resamples]) @ np.array(list(patterns))
        scores = 100 * totals[:, 0::2] / totals[:, 1::2].clip(min=1)
        differences = scores[:, 0] - scores[:, 1]
        values = scores[0, 1], differences[0], *np.percentile(differences[1:], [2.5, 97.5])
        return ScoreDifference(*(round(float(value), 2) for value in values))
