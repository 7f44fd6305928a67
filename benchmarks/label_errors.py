"""How many wrong intents `check` finds, when 2% of a labelled set's intents are changed at random.

python benchmarks/label_errors.py DATA...
"""

import random
import sys
import time

from turnsense.checks import check
from turnsense.formats import read


def find_flagged_turns(dialogues: list) -> set[tuple[object, int | None]]:
    problems = [problem for problem in check(dialogues).problems if problem.kind == "likely_label_errors"]
    return {(example.dialogue, example.turn) for problem in problems for example in problem.examples}


def measure_file(path: str) -> str:
    dialogues = list(read(path))
    labelled = {}
    for id, dialogue in enumerate(dialogues):
        dialogue.id = id
        labelled |= {
            (id, index): turn for index, turn in enumerate(dialogue.turns) if isinstance(turn.intent, str)
        }
    start_time = time.process_time()
    before = find_flagged_turns(dialogues)
    seconds = time.process_time() - start_time
    generator = random.Random(0)
    intents = sorted({turn.intent for turn in labelled.values()})
    changed = generator.sample(list(labelled), len(labelled) // 50)
    for index in changed:
        labelled[index].intent = generator.choice(
            [name for name in intents if name != labelled[index].intent]
        )
    after = find_flagged_turns(dialogues)
    return (
        f"{path}: {len(labelled):,} intents, {len(before)} flagged as given ({seconds:.1f} CPU s); "
        f"{len(changed)} changed, {len(after)} flagged, {len(after.intersection(changed))} of them changed"
    )


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(measure_file(path), flush=True)
