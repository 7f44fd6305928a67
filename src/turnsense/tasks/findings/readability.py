"""Detect a transcript that a findings model cannot read, whose empty result would be misleading."""

from collections.abc import Sequence

from turnsense.concepts import Concept
from turnsense.dialogue import Turn
from turnsense.tasks.history import has_english_symptoms
from turnsense.tasks.history.terms import is_english_word
from turnsense.text.clauses import create_word_set, split_clauses
from turnsense.text.interview import SpeakerScores

NO_SPEECH_WARNING = "Not read: the transcript has no words. Check the file and its format."
LANGUAGE_WARNING = (
    "Not read reliably: the model reads English, and this transcript seems to be in another language. "
    "Translate it, or train a model on that language."
)
NO_PATIENT_WARNING = (
    "Not read: no turn seems to be the patient's. Check that the transcript has both speakers, "
    'or set the roles with --speaker "NAME=patient".'
)
_MAX_SAMPLE_LENGTH = 5000  # characters
_MIN_SAMPLE_WORD_COUNT = 2
_MIN_DICTIONARY_SHARE = 0.75  # of the letters
_MIN_FUNCTION_WORD_SHARE = 0.15  # of the words
_FUNCTION_WORDS = create_word_set(
    "the and you your have has had any what how when it is are was not my that this with for of to yes do"
)


def get_readability_warning(turns: Sequence[Turn], concepts: Sequence[Concept]) -> str | None:
    """Return why a model with `concepts` cannot read the tagged `turns`, or None if it can."""
    if not any(split_clauses(turn.text) for turn in turns):
        return NO_SPEECH_WARNING
    if not has_english_symptoms(concepts):
        return None
    if not _is_english(turns):
        return LANGUAGE_WARNING
    if any(turn.findings for turn in turns):
        return None
    speakers = SpeakerScores()
    has_patient_clause = any(
        not is_clinician for turn in turns for _, is_clinician in speakers.attribute_clauses(turn)
    )
    has_patient_role = any(turn.findings is not None for turn in turns)
    return None if has_patient_clause and has_patient_role else NO_PATIENT_WARNING


def _is_english(turns: Sequence[Turn]) -> bool:
    sample = " ".join(turn.text for turn in turns)[:_MAX_SAMPLE_LENGTH]
    spoken_words = sample.lower().split()
    if sum(map(_FUNCTION_WORDS.__contains__, spoken_words)) >= _MIN_FUNCTION_WORD_SHARE * len(spoken_words):
        return True
    words = [word for clause in split_clauses(sample) for word in clause.words if word.isalpha()]
    if len(words) < _MIN_SAMPLE_WORD_COUNT and sample.isascii():
        return True
    dictionary_letter_count = sum(len(word) for word in words if word.isascii() and is_english_word(word))
    return dictionary_letter_count >= _MIN_DICTIONARY_SHARE * sum(map(len, words)) or (
        sum(word in _FUNCTION_WORDS for word in words) >= _MIN_FUNCTION_WORD_SHARE * len(words)
    )
