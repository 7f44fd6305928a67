"""Data sets made from others. Each function maps dialogues in their JSON form, and is seeded."""

import gzip
import json
import random
import re
from collections import Counter, defaultdict
from difflib import get_close_matches

SWAPPED_FRACTION = 0.1
_WORD = re.compile(r"[A-Za-z]+(?:'[A-Za-z]+)?")
_NAMES = ["SPEAKER_00", "SPEAKER_01", "spk_0", "spk_1", "A", "B", "Speaker 1", "Speaker 2", "Alex", "Robin"]
_SPELLINGS = [
    (r"'|(?<=.)gh|^k(?=n)|^w(?=r)|(?<=m)b$", ""),
    (r"ph", "f"),
    (r"t?ch|sh|ti(?=on)", "j"),
    (r"th", "0"),
    (r"c(?=[eiy])", "s"),
    (r"x", "ks"),
    (r"(?<=[aeiou])[wy]|(?<=.)h|(?<=[aeiouy][^aeiou])e(?=s?$)", ""),
]
_SOUNDS = str.maketrans("bvdzcgqeiouy", "pftskkkaaaaa")


def read_dialogues(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def write_dialogues(dialogues, path):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(dialogue, ensure_ascii=False) + "\n" for dialogue in dialogues)
    return path


def _map_turns(dialogues, convert_turn):
    return (
        {**dialogue, "turns": [convert_turn(turn) for turn in dialogue["turns"]]} for dialogue in dialogues
    )


def remove_labels(dialogues):
    keys = ("speaker", "text", "start", "end")
    return _map_turns(dialogues, lambda turn: {key: turn[key] for key in keys if key in turn})


def remove_state(dialogues):
    return _map_turns(dialogues, lambda turn: {key: turn[key] for key in turn if key != "state"})


def keep_user_turns(dialogues):
    return ({**d, "turns": [turn for turn in d["turns"] if turn["speaker"] == "user"]} for d in dialogues)


def keep_concepts(dialogues, names):
    def filter_turn(turn):
        return {**turn, "findings": [f for f in turn.get("findings", []) if f["concept"] in names]}

    return _map_turns(dialogues, filter_turn)


def rename_speakers(dialogues):
    """Each dialogue draws its own names, so that a name tells nothing about a role."""
    generator = random.Random(0)
    for dialogue in dialogues:
        speakers = sorted({turn["speaker"] for turn in dialogue["turns"]})
        names = dict(zip(speakers, generator.sample(_NAMES, len(speakers)), strict=True))
        yield {**dialogue, "turns": [{**t, "speaker": names[t["speaker"]]} for t in dialogue["turns"]]}


def select_validation(dialogues):
    """Every tenth dialogue, as dev data for a set that has none."""
    return (dialogue for index, dialogue in enumerate(dialogues) if index % 10 == 0)


def select_training(dialogues):
    return (dialogue for index, dialogue in enumerate(dialogues) if index % 10)


def split_intents(dialogues, is_new):
    """Return the single-turn dialogues of ten random intents if `is_new`, and otherwise the rest."""
    dialogues = list(dialogues)
    new_intents = random.Random(0).sample(
        sorted({dialogue["turns"][0]["intent"] for dialogue in dialogues}), 10
    )
    return [dialogue for dialogue in dialogues if (dialogue["turns"][0]["intent"] in new_intents) == is_new]


def compute_phonetic_key(word):
    """Equal for English words that sound alike: vowels are one class, and so are pairs such as b and p."""
    word = word.lower()
    for spelling, sound in _SPELLINGS:
        word = re.sub(spelling, sound, word)
    return re.sub(r"(.)\1+", r"\1", word.translate(_SOUNDS))


def _list_words(dialogues):
    return [word.lower() for d in dialogues for turn in d["turns"] for word in _WORD.findall(turn["text"])]


def swap_homophones(dialogues, corpus):
    """Swap a tenth of all words, each for one of the closest words of `corpus` that has its sound key.

    For data without slots.
    """
    words_by_key = defaultdict(list)
    for word, count in sorted(Counter(_list_words(corpus)).items()):
        if count > 1:  # a word seen once is often a typing error
            words_by_key[compute_phonetic_key(word)].append(word)
    dialogues = list(dialogues)
    words = _list_words(dialogues)
    homophones = {
        word: get_close_matches(word, set(words_by_key[compute_phonetic_key(word)]) - {word}, n=3, cutoff=0.4)
        for word in set(words)
    }
    # Not every word has a sound-alike, so those that do are swapped more often.
    rate = SWAPPED_FRACTION * len(words) / sum(bool(homophones[word]) for word in words)
    generator = random.Random(0)

    def swap_word(match):
        choices = homophones[match[0].lower()]
        if not choices or generator.random() >= rate:
            return match[0]
        return generator.choice(choices).capitalize() if match[0].istitle() else generator.choice(choices)

    return _map_turns(dialogues, lambda turn: {**turn, "text": _WORD.sub(swap_word, turn["text"])})


def remove_punctuation(dialogues):
    """No case and no punctuation. For data without slots."""

    def convert_turn(turn):
        return {**turn, "text": " ".join(re.findall(r"[\w']+", turn["text"].lower()))}

    return _map_turns(dialogues, convert_turn)
