from itertools import islice
from types import SimpleNamespace

import numpy as np

from turnsense.text.transcript import Fragment
from turnsense.training.distillation.vector_cache import VectorCache

FRAGMENTS = [Fragment("x" * length) for length in (3, 1, 3, 5, 2, 4)]


def create_vectors(fragment):
    return np.random.default_rng(len(fragment.text)).normal(size=(len(fragment.text), 8))


class StubEncoder:
    def stream(self, groups, get_fragments):
        for group in groups:
            yield group, [SimpleNamespace(vectors=create_vectors(item)) for item in get_fragments(group)]


def test_cache_resumes_after_a_partial_write(tmp_path):
    list(islice(VectorCache(tmp_path, FRAGMENTS, 8).encode_remaining(StubEncoder(), 2), 2))
    path = tmp_path / "vectors.bin"
    path.write_bytes(path.read_bytes()[:-5])

    cache = VectorCache(tmp_path, FRAGMENTS, 8)
    assert cache.list_remaining() == FRAGMENTS[-2:]
    assert [fragment in cache for fragment in FRAGMENTS] == [True] * 4 + [False] * 2
    list(cache.encode_remaining(StubEncoder(), 2))
    expected = np.concatenate([create_vectors(fragment) for fragment in FRAGMENTS[::-1]])
    np.testing.assert_allclose(cache.read_vectors(FRAGMENTS[::-1]), expected, atol=0.02)
