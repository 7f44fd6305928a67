"""Select the turns that a label specification applies to."""

from collections.abc import Sequence

from turnsense.calls.speakers import infer_party
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError


def select_turn_indices(dialogue: Dialogue, speaker: str | None) -> list[int]:
    """Return the indices of the non-empty turns of `speaker`, or for None, of all speakers but an agent."""
    return [
        index
        for index, turn in enumerate(dialogue.turns)
        if turn.text.strip()
        and (
            (turn.speaker or speaker).casefold() == speaker.casefold()
            if speaker
            else infer_party(turn.speaker, turn.speaker_role) != "agent"
        )
    ]


def require_selected_turns(dialogues: Sequence[Dialogue], speaker: str | None) -> None:
    """Raise `InputError` if `select_turn_indices` selects no turn of any of `dialogues`."""
    if not any(select_turn_indices(dialogue, speaker) for dialogue in dialogues):
        expected = f"the speaker {speaker!r}" if speaker else "a speaker other than the agent"
        raise InputError(
            f"No turn of the conversations has {expected}. Set `speaker:` in the schema to the name of the "
            "speaker whose turns have labels."
        )
