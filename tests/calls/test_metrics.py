import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Dialogue, Turn
from turnsense.calls.metrics import CallMetrics, compute_call_metrics


def compute_metrics(*turns):
    return compute_call_metrics(Dialogue([Turn(text, speaker, *times) for speaker, text, *times in turns]))


def test_metrics_of_call_with_overlap_backchannel_noise_and_hold():
    assert compute_metrics(
        ("Agent", "how can i help", 10, 12),
        ("Caller", "my card has gone", 13, 17),
        ("Agent", "mm hmm", 15, 16),
        ("caller", "it was in my wallet", 18, 22),
        ("Agent", "let me check", 21, 23),
        ("Caller", "[noise]", 25, 27),
        ("Agent", "found it", 29, 31),
    ) == CallMetrics(
        duration=21,
        silence=8,
        longest_silence=6,
        longest_monologue=9,
        interruptions=1,
        words_per_minute=80,
        agent_talk_share=0.4667,
        customer_talk_share=0.5333,
        talk_share={"Agent": 0.4667, "Caller": 0.5333},
    )


def test_boundary_overlap_is_no_interruption_and_one_overlap_counts_once():
    assert compute_metrics(("A", "first part", 0, 5), ("B", "second part", 4.9, 8)).interruptions == 0
    turns = ("A", "a long speech", 0, 9), ("B", "but wait", 2, 3), ("B", "that is wrong", 4, 5)
    assert compute_metrics(*turns).interruptions == 1


def test_metrics_are_none_without_times_or_speakers():
    assert compute_metrics(("A", "hello"), ("B", "bye")) == CallMetrics()
    assert compute_metrics(("A", "hello", 3), ("B", "bye", 10)) == CallMetrics(duration=7)
    assert compute_metrics(("A", "hi", 0, 1), ("B", "these words have no times")) == CallMetrics(duration=1)
    metrics = compute_metrics((None, "hello", 0, 2), (None, "goodbye", 1, 4))
    assert (metrics.silence, metrics.interruptions, metrics.talk_share) == (0, None, None)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ABC"), st.integers(0, 40), st.integers(1, 9)), min_size=1))
def test_silence_is_uncovered_time_and_shares_sum_to_one(segments):
    metrics = compute_metrics(*((name, "words", start, start + length) for name, start, length in segments))
    seconds = {second for _, start, length in segments for second in range(start, start + length)}
    assert metrics.duration - metrics.silence == len(seconds)
    assert sum(metrics.talk_share.values()) == pytest.approx(1, abs=1e-3)
    assert metrics.longest_monologue <= metrics.duration
