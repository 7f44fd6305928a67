"""Out-of-scope examples for data that has none.

They are bundled sentences that are unlike the user's, random letters, and near misses: general questions
about the data's own keywords, which teach that a topic word alone is not a request. All are model-written.
"""

import re
import string
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from random import Random

from tokenizers import Tokenizer
from torch import Tensor

from turnsense.nn.encoder import Encoder
from turnsense.nn.packed_batch import embed_texts

# A text that is more similar than this to an in-scope turn may be in scope itself.
_MAX_SIMILARITY, _MAX_NEAR_MISS_SIMILARITY = 0.5, 0.65
_VALIDATION_STRIDE = 5  # one sentence in this many is kept for calibration
_NEAR_MISS_COUNT, _MAX_KEYWORD_COUNT = 300, 100
_NEAR_MISS_PROBABILITY, _SENTENCE_PROBABILITY = 0.35, 0.85
_WORD = re.compile(r"\b[a-z]{4,}\b")


def read_background_sentences() -> list[str]:
    return _read_lines("background.txt")


class OutOfScopeSampler:
    def __init__(
        self, encoder: Encoder, tokenizer: Tokenizer, texts: Sequence[str], in_scope_vectors: Tensor
    ) -> None:
        """`texts` are in scope. `in_scope_vectors` are the unit vectors of those, and of any others."""

        def select_dissimilar(candidates: list[str], limit: float) -> list[str]:
            similarities = (embed_texts(encoder, tokenizer, candidates) @ in_scope_vectors.T).amax(1).tolist()
            return [
                text for text, similarity in zip(candidates, similarities, strict=True) if similarity < limit
            ]

        sentences = select_dissimilar(read_background_sentences(), _MAX_SIMILARITY)
        self.validation_texts: Sequence[str] = sentences[::_VALIDATION_STRIDE]
        self._sentences = [text for index, text in enumerate(sentences) if index % _VALIDATION_STRIDE]
        self._near_misses = select_dissimilar(generate_near_misses(texts), _MAX_NEAR_MISS_SIMILARITY)

    def sample_text(self, random: Random) -> str:
        if self._near_misses and random.random() < _NEAR_MISS_PROBABILITY:
            return random.choice(self._near_misses)
        if self._sentences and random.random() < _SENTENCE_PROBABILITY:
            return random.choice(self._sentences)
        lengths = [random.randint(3, 8) for _ in range(random.randint(1, 4))]
        return " ".join("".join(random.choices(string.ascii_lowercase, k=length)) for length in lengths)


def generate_near_misses(texts: Sequence[str]) -> list[str]:
    """Fill the templates with the words that are most frequent in `texts`, relative to everyday English."""
    counts = Counter(word for text in texts for word in _WORD.findall(text.lower()))
    background = Counter(_WORD.findall(" ".join(read_background_sentences()).lower()))
    keywords = sorted(counts, key=lambda word: -counts[word] / (1 + background[word]) ** 2)[
        :_MAX_KEYWORD_COUNT
    ]
    templates, random = _read_lines("near_misses.txt"), Random(0)
    return [
        random.choice(templates).format(random.choice(keywords))
        for _ in range(_NEAR_MISS_COUNT * bool(keywords))
    ]


def _read_lines(name: str) -> list[str]:
    return files(__package__).joinpath(name).read_text("utf-8").splitlines()
