from collections import Counter
from itertools import count
from random import Random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.training.feature_cache import FeatureCache, echo_batches


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 400), st.integers(0, 600), st.integers(0, 99))
def test_a_repeat_reads_the_entry_of_its_own_batch(encoder_step_count, repeat_count, seed):
    steps = list(echo_batches(count(), encoder_step_count + repeat_count, encoder_step_count, Random(seed)))
    entries = {}
    for batch, key in steps:
        if key.is_stored:
            assert entries[key.entry_index] == (batch, key.augmentation_seed)
        else:
            entries[key.entry_index] = batch, key.augmentation_seed
    assert len(steps) == encoder_step_count + repeat_count
    assert [batch for batch, key in steps if not key.is_stored] == list(range(encoder_step_count))
    use_counts = Counter(batch for batch, _ in steps).values()
    assert max(use_counts) - min(use_counts) <= 1


def test_a_loaded_cache_has_the_stored_vectors():
    cache, loaded, vectors = FeatureCache(), FeatureCache(), torch.rand(5, 3, requires_grad=True)
    cache.write_vectors(7, vectors)
    loaded.load_state_dict(cache.state_dict())
    assert loaded.read_vectors(7).numpy() == pytest.approx(vectors.detach().numpy(), abs=1e-3)
