"""Replace the labels that a partly trained network rejects, if it finds the data noisy.

Networks learn regularities before they memorise exceptions (Arpit et al. 2017). The rest of the training,
and the statistics that the decoders use, then have the corrected labels.
"""

from collections.abc import Sequence
from random import Random
from typing import Any, TypeAlias

from turnsense.nn.label_noise import get_noise_models
from turnsense.tasks.examples import DialogueSegment, flatten_batch, split_dialogue
from turnsense.training.network import MultiTaskNetwork

# Task name -> pairs of an example's index among all examples and its new label, as JSON.
Corrections: TypeAlias = dict[str, list[tuple[int, Any]]]


def find_corrections(network: MultiTaskNetwork, dialogues: Sequence[DialogueSegment]) -> Corrections:
    """Return the corrections for `dialogues`. The network runs only if a task has noisy labels.

    All tasks are then corrected, since one annotator labelled them, and a missing span is harder to detect.
    """
    if not any(noise_model.is_noisy for noise_model in get_noise_models(network)):
        return {}
    modules = network.task_modules
    indices = {id(example): index for index, example in enumerate(flatten_batch(dialogues)[0])}
    random = Random(0)
    segments = [segment for dialogue in dialogues for segment in split_dialogue(dialogue, random)]
    corrections: Corrections = {name: [] for name in modules}
    for batch in network.run_inference(segments):
        for name, module in modules.items():
            corrections[name] += [
                (indices[id(batch.examples[row])], label)
                for row, label in module.find_corrections(batch)
                if id(batch.examples[row]) in indices  # a segment starts with copies of earlier turns
            ]
    return corrections


def apply_corrections(
    network: MultiTaskNetwork, dialogues: Sequence[DialogueSegment], corrections: Corrections
) -> None:
    """Modify the examples of `dialogues`, which are as for `find_corrections`."""
    examples, _ = flatten_batch(dialogues)
    for name, pairs in corrections.items():
        network.task_modules[name].apply_corrections([(examples[index], label) for index, label in pairs])
