"""Rebuild the name tagger: python scripts/train_name_tagger.py WORD_LIST TRANSCRIPTS...

Needs turnsense[train], faker, mimesis and anyascii. The positive examples are names of Faker's and
Mimesis's locales (both MIT) in the templates of `name_templates.toml`. The negative examples are the rest
of the templates, and the words of the cased TRANSCRIPTS that cannot be names. Word embeddings start as the
principal components of all-MiniLM-L6-v2's (Apache 2.0).

The shipped file uses SCOWL by Kevin Atkinson (Debian's `wamerican`) as WORD_LIST, and consultations from
PriMock57 (Babylon Health), Fareez et al. 2022, ACI-Bench and MTS-Dialog as TRANSCRIPTS.
"""

import argparse
import importlib
import json
import pkgutil
import random
import re
import string
import tomllib
from collections import Counter, defaultdict
from importlib.resources import files
from pathlib import Path

import faker.providers.geo
import faker.providers.person
import numpy as np
import torch
from anyascii import anyascii
from huggingface_hub import hf_hub_download
from safetensors import safe_open

import turnsense
from turnsense.redaction import name_tagger
from turnsense.redaction.name_tagger import WordEncoder, WordFlag
from turnsense.redaction.tokens import BOUNDARIES, Transcript, is_word, split_text_words

ENCODER_NAME = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 64
STEP_COUNT = 2400
BATCH_SHAPE = (16, 128)
TRAINED_WORD_COUNT = 500  # the most frequent words get a learned offset to their embedding
NAME_DROPOUT = 0.3  # the share of names that are presented as absent from the vocabulary and the lexicon
NAME_START, NAME_END = "\ue000", "\ue001"
IGNORED = -1
PARTICLES = (
    "de",
    "van",
    "van der",
    "al",
    "el",
    "bin",
    "da",
    "dos",
    "de la",
    "von",
    "abu",
    "di",
    "del",
    "ben",
)
# Scripts that omit vowels transliterate to strings that nobody writes.
SKIPPED_LOCALES = ("ar", "fa", "he", "th", "bn", "gu", "hi", "mr", "ne", "or", "si", "ta", "ja", "ko", "zh")
SYLLABIC_NAMES = (
    "An Bao Chi Do Duc Ha Hai He Ho Hoa Hung Jae Ji Jin Jun Kim Lan Le Li Lin Long Ma Mai Mei Min Minh Na Ng "
    "Oh Park Ping Seo So Song Soo Sun Tan Thi Tran Van Wei Won Woo Wu Xin Yan Yi Yong Yoon Young Yu"
)


def flatten_strings(value):
    if isinstance(value, str):
        return [value]
    items = [*value, *value.values()] if isinstance(value, dict) else value
    return [text for item in items if not isinstance(item, int | float) for text in flatten_strings(item)]


def load_world_cities():
    locations = faker.providers.geo.Provider.land_coords
    return [zone.split("/")[-1].replace("_", " ") for *_, zone in locations] + [
        city for _, _, city, *_ in locations
    ]


def load_locale_names():
    """Return the given names and surnames of each locale in Latin letters, and a list of cities."""
    locales, cities = [], []
    for module in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{module.name}").Provider
        lists = {
            key: value
            for key in dir(provider)
            if isinstance(value := getattr(provider, key), tuple | list | dict)
        }
        is_skipped = module.name[:2] in SKIPPED_LOCALES
        locales.append(
            [
                flatten_strings(
                    [
                        names
                        for key, names in lists.items()
                        if key.startswith(part) and is_skipped == ("roman" in key) and "pair" not in key
                    ]
                )
                for part in ("first", "last")
            ]
        )
    for directory in sorted((files("mimesis") / "datasets").iterdir(), key=str):
        if (directory / "person.json").is_file() and directory.name[:2] not in SKIPPED_LOCALES:
            person = json.loads((directory / "person.json").read_bytes())
            lists = [person.get(key, []) for key in ("names", "surnames")]
            locales.append(
                [
                    flatten_strings(list(names.values()) if isinstance(names, dict) else names)
                    for names in lists
                ]
            )
            if directory.name == "en":
                address = json.loads((directory / "address.json").read_bytes())
                cities += address["city"][::8] + (address["state"]["name"] + address["country"]["name"]) * 3
    cities += [name for name in map(anyascii, load_world_cities()) if name]
    locales.append([SYLLABIC_NAMES.split()] * 2)
    locales = [
        [
            sorted(
                {
                    name
                    for name in map(anyascii, names)
                    if re.fullmatch(r"[A-Z][A-Za-z' -]+[a-z]", name) or name in SYLLABIC_NAMES.split()
                }
            )
            for names in locale
        ]
        for locale in locales
    ]
    return [locale for locale in locales if min(map(len, locale)) >= 10], cities


class Generator:
    """Renders the templates, with each name between `NAME_START` and `NAME_END`."""

    def __init__(self, locales, cities, dictionary, common_words, clauses):
        source = tomllib.loads(Path(__file__).with_name("name_templates.toml").read_text(encoding="utf-8"))
        self.lists = {key: text.strip().split("\n") for key, text in source.items()}
        self.locales = locales
        self.ambiguous = [
            sorted({name for locale in locales for name in locale[part] if name.lower() in common_words})
            for part in (0, 1)
        ]
        self.lists |= {
            "city": cities,
            "corpus": clauses,
            "phrase": [" ".join(clause.split()[-3:]) for clause in clauses],
            "word": sorted(common_words),
            "term": sorted(word for word in dictionary if len(word) > 7),
            "inflected": sorted(
                word for word in dictionary if re.search(r"....(ing|ed|ful|ous|able|ive|ly)$", word)
            ),
            "ambiguous": [name.lower() for names in self.ambiguous for name in names],
            "place": [name for locale in locales for name in locale[1] if name.lower() in dictionary],
        }

    def generate_name_part(self, locale, part):
        draw = random.random()
        if draw < 0.13:
            return random.choice(self.ambiguous[part])
        name = random.choice(locale[part])
        if draw < 0.14:
            return name.upper()
        if part and draw > 0.94:
            return (
                f"{random.choice(PARTICLES)} {name}" if draw > 0.97 else f"{name}-{random.choice(locale[1])}"
            )
        return name

    def generate_value(self, key):
        if key in ("name", "given", "surname"):
            if random.random() < 0.08:
                return "[NAME_1]"
            locale = random.choice(self.locales)
            parts = {
                "given": [[0]],
                "surname": [[1]],
                "name": [[0]] * 5 + [[0, 1]] * 11 + [[0, 0, 1], [0, 1, 1], [1, 0], [1, 0, 0]],
            }
            return (
                NAME_START
                + " ".join(self.generate_name_part(locale, part) for part in random.choice(parts[key]))
                + NAME_END
            )
        if key == "listed_surname":  # one that can be recognised after a recogniser's error
            return NAME_START + random.choice(random.choice(self.locales)[1]) + NAME_END
        if key == "acronym":
            return "".join(random.choices(string.ascii_uppercase, k=random.randint(2, 4)))
        if key == "invented":  # a brand or a drug
            term = self.render("{term}")[:4] + self.render("{term}")[-random.randint(3, 5) :]
            return random.choice((term, term.title()))
        if key == "title":
            return self.render("({word}|{word} {word}|{word} {word}|the {word}|{word} of {word})").title()
        if key == "altered":  # a clause with one of its longer words replaced
            words = self.render("{corpus}").split()
            index = max(range(len(words)), key=lambda index: min(len(words[index]), 5) + 2 * random.random())
            words[index] = self.render("({word}|{word}|{term}|{title}|{acronym}|{inflected}|{digits})")
            return " ".join(words)
        if key == "letters":
            return random.choice(
                ("[NAME_1]", " ".join(random.choice(random.choice(self.locales)[1]).upper()))
            )
        if key == "digits":
            return random.choice(("[PHONE_1]", "415", " ".join(self.render("{number}") for _ in range(3))))
        text = self.render(random.choice(self.lists[key]))
        return text.title() if key == "company" else text

    def render(self, template):
        count = 1
        while count:
            template, count = re.subn(
                r"\(([^()]*)\)", lambda match: random.choice(match[1].split("|")), template
            )
        return re.sub(r"\{(\w+)\}", lambda match: self.generate_value(match[1]), template)

    def generate_turns(self):
        turns, speaker = [], 0
        for _ in range(random.randint(1, 3)):
            for text in self.render("{dialogue_part}").split("//"):
                speaker ^= 1
                words = text.split()
                if len(words) > 2 and random.random() < 0.15:
                    index = random.randrange(1, len(words))
                    if random.random() < 0.5:  # a recogniser's turn boundary
                        turns.append((str(speaker), " ".join(words[:index])))
                        words = words[index:]
                    elif random.random() < 0.5:
                        words.insert(index, random.choice(("uh", "um", "uhm", "er")))
                    elif not {NAME_START, NAME_END} & set(words[index - 1]):  # a recogniser's error
                        words[index - 1] = random.choice(("", *random.choice(self.lists["phrase"]).split()))
                text = re.sub(r"(^|[.?] )([a-z])", lambda match: match[1] + match[2].upper(), " ".join(words))
                turns.append((str(speaker), text))
            speaker ^= random.random() < 0.3
        return turns


def apply_style(turns):
    """Return `turns` as a recogniser, a hurried typist or a careful one would write them."""
    draw = random.random()
    if draw < 0.55:
        turns = [(speaker, re.sub(r"[.,?!;:]", "", text)) for speaker, text in turns]
    if draw < 0.65:
        return [
            (speaker, text.lower().replace("[name_", "[NAME_").replace("[phone_", "[PHONE_"))
            for speaker, text in turns
        ]
    if draw < 0.72:
        return [
            (speaker, re.sub(r"(?<=[ \ue000])[A-Z](?=[a-z])", lambda match: match[0].lower(), text))
            for speaker, text in turns
        ]
    return turns


def encode_example(turns, encoder):
    """Return the embedding row, flags, case and label of each token of the marked `turns`."""
    is_name, masks = False, []
    for _, text in turns:
        masks.append([])
        for piece in re.split(f"([{NAME_START}{NAME_END}])", text):
            if piece in (NAME_START, NAME_END):
                is_name = piece == NAME_START
            else:
                masks[-1] += [is_name] * len(piece)
    transcript = Transcript(
        (speaker, re.sub(f"[{NAME_START}{NAME_END}]", "", text)) for speaker, text in turns
    )
    unknown_row = encoder.encode_word(name_tagger.UNKNOWN_WORD)[0]
    features = []
    for token, case in zip(transcript.tokens, name_tagger.compute_case_features(transcript), strict=True):
        row, flags = encoder.encode_word(token.word)
        label = int(masks[token.turn][token.start]) if is_word(token.word) else IGNORED
        if label == 1 and random.random() < NAME_DROPOUT:
            flags &= WordFlag.DICTIONARY.value
            row = row if flags else unknown_row
        elif label == 0 and len(token.word) > 3 and random.random() < 0.015:  # a typing error
            row, flags = unknown_row, 0
        features.append((row, flags, case, label))
    return features


def load_negative_turns(paths, dictionary):
    """Return the dialogues of `paths` without the sentences that may contain a name."""

    def has_proper_noun(sentence):
        first, *others = re.findall(r"[A-Za-z]+", sentence) or [""]
        return (
            first.lower() not in dictionary
            or re.search(r"\b(?:name|dr|mr|ms|mrs|miss)\b", sentence, re.I)
            or any(word[0].isupper() and word != "I" for word in others)
        )

    dialogues = []
    for dialogue in turnsense.read(paths):
        # Some transcripts are in lower case, so their names cannot be recognised.
        turns = [
            (
                turn.speaker,
                " ".join(
                    part
                    for part in re.split(r"(?<=[.?!])(?<![DM][rs]\.)(?<!Mrs\.) ", turn.text)[:3]
                    if not has_proper_noun(part)
                ),
            )
            for turn in dialogue.turns
            if not turn.text.islower() and turn.text[:1].isupper()
        ]
        if turns := [turn for turn in turns if turn[1]]:
            dialogues.append(turns)
    return dialogues


def load_word_embeddings():
    """Return the encoder's whole words and their first `WIDTH` principal components."""
    pieces = Path(hf_hub_download(ENCODER_NAME, "vocab.txt")).read_text(encoding="utf-8").split("\n")
    with safe_open(hf_hub_download(ENCODER_NAME, "model.safetensors"), "np") as tensors:
        table = tensors.get_tensor("embeddings.word_embeddings.weight")
    rows = [row for row, piece in enumerate(pieces) if re.fullmatch("[a-z]+", piece)]
    vectors = table[rows] / np.linalg.norm(table[rows], axis=1, keepdims=True)
    vectors -= vectors.mean(axis=0)
    components = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -WIDTH:]
    return [pieces[row] for row in rows], 0.5 * components / components.std()


class Network(torch.nn.Module):
    def __init__(self, embeddings, trained_rows):
        super().__init__()
        self.embeddings = torch.tensor(embeddings, dtype=torch.float32)
        self.offset_rows = torch.zeros(len(embeddings), dtype=torch.long)
        self.offset_rows[trained_rows] = torch.arange(1, len(trained_rows) + 1)
        self.offsets = torch.nn.Embedding(len(trained_rows) + 1, WIDTH, padding_idx=0)
        self.projection = torch.nn.Linear(WIDTH, WIDTH)
        self.flags = torch.nn.Embedding(name_tagger.FLAG_MASK + 1, WIDTH)
        self.cases = torch.nn.Embedding(name_tagger.CASE_COUNT, WIDTH)
        for table in (self.offsets, self.flags, self.cases):
            table.weight.data *= 0.2
        self.layers = torch.nn.ModuleList(
            torch.nn.Conv1d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation)
            for dilation in name_tagger.DILATIONS
        )
        self.output = torch.nn.Linear(WIDTH, 1)

    def embed_words(self, rows):
        return self.projection(self.embeddings[rows]) + self.offsets(self.offset_rows[rows])

    def forward(self, rows, flags, cases):
        hidden = self.embed_words(rows) + self.flags(flags) + self.cases(cases)
        hidden = torch.nn.functional.dropout(hidden, 0.1).transpose(1, 2)
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        return self.output(hidden.transpose(1, 2))[..., 0]

    @torch.no_grad()
    def export_weights(self):
        words = self.embed_words(torch.arange(len(self.embeddings)))
        scales = words.abs().amax(dim=1) / 127
        tensors = {
            "word_embeddings": (words / scales[:, None]).round().to(torch.int8),
            "word_scales": scales,
            "flag_embeddings": self.flags.weight,
            "case_embeddings": self.cases.weight,
            "kernels": torch.stack([layer.weight.permute(2, 1, 0) for layer in self.layers]),
            "biases": torch.stack([layer.bias for layer in self.layers]),
            "output_weights": self.output.weight[0],
            "output_bias": self.output.bias,
        }
        return {key: tensor.detach().contiguous().numpy() for key, tensor in tensors.items()}


def build_lexicon(dictionary, locales):
    flags = defaultdict(int)
    for word in dictionary:
        flags[name_tagger.hash_word(word)] |= WordFlag.DICTIONARY
    for locale in locales:
        for names, flag in zip(locale, (WordFlag.GIVEN_NAME, WordFlag.SURNAME), strict=True):
            for name in names:
                if name.isalpha():
                    flags[name_tagger.hash_word(name.lower())] |= flag
    return np.array(sorted(word_hash | int(flag) for word_hash, flag in flags.items()), dtype=np.uint32)


def train_network(network, generate_features):
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEP_COUNT, pct_start=0.1)
    for step in range(STEP_COUNT):
        batch = np.zeros((*BATCH_SHAPE, 4), dtype=np.int64)
        for sequence in batch:
            features = []
            while len(features) < len(sequence):
                features += generate_features()
            sequence[:] = features[: len(sequence)]
        rows, flags, cases, labels = torch.from_numpy(batch).unbind(dim=2)
        mask = labels != IGNORED
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            network(rows, flags, cases)[mask], labels[mask].float()
        )
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if step % 200 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word_list", type=Path)
    parser.add_argument("transcripts", type=Path, nargs="+")
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)

    dictionary = {
        word
        for word in arguments.word_list.read_text(encoding="utf-8").split()
        if re.fullmatch("[a-z]+", word)
    } | {"i"}
    dialogues = load_negative_turns(arguments.transcripts, dictionary)
    background = (files("turnsense.tasks.intent") / "background.txt").read_text(encoding="utf-8").split("\n")
    clauses = [
        part for turns in dialogues for _, text in turns for part in re.split(r"[.?!,] ?", text)
    ] + background * 10
    clauses = [
        clause[0].lower() + clause[1:]
        for clause in clauses
        if re.fullmatch(r"[A-Za-z][a-zI']*( [a-zI']+){2,9}", clause)
    ]
    words, embeddings = load_word_embeddings()
    locales, cities = load_locale_names()
    generator = Generator(
        locales,
        cities,
        dictionary,
        dictionary.intersection(words[:9000]) - set("abcdefghijklmnopqrstuvwxyz"),
        clauses,
    )

    sample = " ".join(
        re.sub(f"{NAME_START}.*?{NAME_END}", "", generator.render("{dialogue_part}")) for _ in range(8000)
    )
    trained_words = [
        word
        for word, _ in Counter(split_text_words(sample)).most_common(TRAINED_WORD_COUNT)
        if not word[0].isdigit()
    ]
    trained_words += [
        name_tagger.UNKNOWN_WORD,
        name_tagger.NUMERAL,
        name_tagger.OTHER_PLACEHOLDER,
        name_tagger.NAME_PLACEHOLDER,
        *sorted(BOUNDARIES),
        "'s",
        *".,?!-:$",
    ]
    contractions = sorted(
        {
            word.lower()
            for clause in clauses
            for word in clause.split()
            if re.fullmatch(r"\w+'(t|ll|re|ve|d|m)", word)
        }
    )
    trained_words = list(dict.fromkeys(trained_words + contractions))
    vocabulary = list(dict.fromkeys(words + trained_words))
    lexicon = build_lexicon(dictionary.union(contractions), locales)
    encoder = WordEncoder(vocabulary, lexicon)
    network = Network(
        np.pad(embeddings, ((0, len(vocabulary) - len(words)), (0, 0))),
        [encoder.encode_word(word)[0] for word in trained_words],
    )

    def generate_features():
        if random.random() < 0.88:
            return encode_example(apply_style(generator.generate_turns()), encoder)
        turns = random.choice(dialogues)
        start = random.randrange(len(turns))
        return encode_example(apply_style(turns[start : start + 3]), encoder)

    train_network(network, generate_features)
    encoded_vocabulary = np.frombuffer("\n".join(vocabulary).encode(), dtype=np.uint8)
    np.savez_compressed(
        name_tagger.WEIGHTS_PATH, vocabulary=encoded_vocabulary, lexicon=lexicon, **network.export_weights()
    )


if __name__ == "__main__":
    main()
