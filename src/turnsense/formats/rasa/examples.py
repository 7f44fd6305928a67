"""Convert a user's annotated message, from NLU data or a story, to a turn."""

from dataclasses import dataclass, field

from turnsense.dialogue import Lexicon, ModelSettings, Turn
from turnsense.formats.rasa import markup


@dataclass
class ExampleConverter:
    """Converts one file's examples, and collects the synonyms and settings that they imply."""

    settings: ModelSettings
    lexicon: Lexicon = field(default_factory=Lexicon)

    def convert_example(self, example: str, intent: str) -> Turn:
        """Return the turn for the markup `example`, which is unlabelled if `intent` is empty."""
        text, slots = markup.parse_markup(example)
        for slot in slots:
            if isinstance(slot.value, str):  # As in Rasa, a value that differs from its text is a synonym.
                self.lexicon.synonyms.setdefault(slot.value, []).append(text[slot.start : slot.end])
        turn = Turn(text, markup.USER, slots=slots)
        separator = self.settings.intent_separator
        if intent == markup.OUT_OF_SCOPE_INTENT:
            turn.intent, self.settings.out_of_scope_intent = None, intent
        elif separator and separator in intent.strip(separator):
            turn.intents = [name.strip() for name in intent.split(separator) if name.strip()]
            combined_intents = self.settings.combined_intents = self.settings.combined_intents or []
            if intent not in combined_intents:
                combined_intents.append(intent)
        elif intent:
            turn.intent = None if intent == markup.FALLBACK else intent
        return turn
