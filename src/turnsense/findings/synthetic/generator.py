"""Generate labelled consultations from the model-written templates in `data/`.

They teach a model how questions, answers, denials and asides determine a finding, for any list of concepts.
"""

from collections.abc import Iterable
from random import Random

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.findings.synthetic.bindings import ConceptBindings, ConceptCatalogue
from turnsense.findings.synthetic.renderer import SpeechStyle, render_turns
from turnsense.findings.synthetic.templates import add_digressions, expand_template, sample_rule

MAX_TURN_COUNT = 24
_MIN_TURN_COUNTS = {"outline": 12, "short_outline": 1, "recap_outline": 1}
_OUTLINE_WEIGHTS = (10, 40, 2)
_DIGRESSION_PROBABILITIES = (0, 0, 0.1, 0.3)  # one is drawn for each consultation


def generate_dialogues(concepts: Iterable[Concept], count: int, seed: int = 0) -> list[Dialogue]:
    """Return `count` consultations between "doctor" and "patient", determined by the arguments.

    Every turn has `findings`. A concept outside the bundled vocabulary has its synonyms used as noun phrases.
    """
    catalogue = ConceptCatalogue(concepts)
    if not catalogue.entries:
        raise InputError("Synthetic dialogues need at least one concept, but `concepts` is empty.")
    random = Random(seed)
    return [
        Dialogue(generate_turns(catalogue, random), f"synthetic-{seed}-{index}") for index in range(count)
    ]


def generate_turns(catalogue: ConceptCatalogue, random: Random) -> list[Turn]:
    """Return the turns of one consultation."""
    bindings = ConceptBindings(catalogue, random)
    (outline_rule,) = random.choices(list(_MIN_TURN_COUNTS), _OUTLINE_WEIGHTS)
    outline = sample_rule(outline_rule, random).split()
    has_carer_scenes = outline[0].startswith("carer")
    style = SpeechStyle.sample(random, allows_third_person=not has_carer_scenes)
    digression_probability = random.choice(_DIGRESSION_PROBABILITIES)
    turns: list[Turn] = []
    while outline or len(turns) < _MIN_TURN_COUNTS[outline_rule]:
        parts = expand_template(outline.pop(0) if outline else "review", bindings)
        if random.random() < digression_probability:
            parts = add_digressions(parts, bindings)
        scene = render_turns(parts, len(turns), style, random)
        if len(turns) + len(scene) > MAX_TURN_COUNT:
            break
        turns += scene
        bindings.record_findings(finding for turn in scene for finding in turn.findings or ())
    return turns
