"""Label dialogues with the discovered groups, as training data for a person to correct."""

from collections import Counter
from collections.abc import Iterator, Sequence

from turnsense.backend.graph import Array
from turnsense.dialogue import Dialogue
from turnsense.explore.discovery.clustering import NO_GROUP
from turnsense.explore.uncertainty import remove_predictions
from turnsense.runtime.sampling import compute_fingerprint

_DIALOGUES_PER_GROUP = 30


def create_starter_dialogues(
    dialogues: Sequence[Dialogue], turn_groups: Sequence[Array], names: Sequence[str]
) -> Iterator[Dialogue]:
    """Yield labelled copies of `dialogues`. `turn_groups` has each one's indices into `names`, by turn."""
    counts: Counter[int] = Counter()
    # Fingerprint order is pseudo-random, and removes duplicates.
    indices = {compute_fingerprint(dialogue): index for index, dialogue in enumerate(dialogues)}
    for _, index in sorted(indices.items()):
        groups = set(turn_groups[index].tolist()) - {NO_GROUP}
        if any(counts[group] < _DIALOGUES_PER_GROUP for group in groups):
            counts.update(groups)
            labelled = remove_predictions(dialogues[index])
            for turn, group in zip(labelled.turns, turn_groups[index], strict=True):
                if group != NO_GROUP:
                    turn.intent = names[group]
            yield labelled
