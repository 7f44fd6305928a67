"""Compute a call's metrics from the start and end times of its turns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from turnsense.calls.speakers import infer_party
from turnsense.dialogue import Dialogue, Turn
from turnsense.text.phrase_matcher import find_words
from turnsense.text.transcript import blank_markers, is_backchannel

MAX_MONOLOGUE_PAUSE_SECONDS = 3.0
MIN_INTERRUPTION_SECONDS = 0.25  # a recogniser's segment boundaries overlap by less


class CallMetrics(Struct, frozen=True, kw_only=True):
    """Times are in seconds. A metric is None if the call lacks the times or speakers that it needs."""

    duration: float | None = None
    silence: float | None = None
    longest_silence: float | None = None
    longest_monologue: float | None = None
    interruptions: int | None = None
    words_per_minute: float | None = None  # of talk time
    agent_talk_share: float | None = None
    customer_talk_share: float | None = None
    talk_share: dict[str, float] | None = None  # by speaker, as a fraction of all talk time


class _Segment(NamedTuple):
    start: float
    end: float
    speaker: str
    turn: Turn
    word_count: int


def compute_call_metrics(dialogue: Dialogue) -> CallMetrics:
    """Return the metrics of `dialogue`. A turn without words, such as `[noise]`, counts as silence."""
    times = [time for turn in dialogue.turns for time in (turn.start, turn.end) if time is not None]
    if len(times) < 2:
        return CallMetrics()
    start, end = min(times), max(times)
    if not (segments := _get_speech_segments(dialogue.turns)):
        return CallMetrics(duration=round(end - start, 3))
    gaps = _find_gaps(segments, start, end)
    segments_by_speaker = defaultdict(list)
    for segment in segments:
        segments_by_speaker[segment.speaker].append(segment)
    talk_seconds = {
        speaker: end - start - sum(_find_gaps(speaker_segments, start, end))
        for speaker, speaker_segments in segments_by_speaker.items()
    }
    total_seconds = sum(talk_seconds.values())
    shares = {speaker: seconds / total_seconds for speaker, seconds in talk_seconds.items()}
    party_shares: defaultdict[str | None, float] = defaultdict(float)
    for speaker, speaker_segments in segments_by_speaker.items():
        last_turn = speaker_segments[-1].turn  # it has the best estimate of the speaker's role
        party_shares[infer_party(last_turn.speaker, last_turn.speaker_role)] += shares[speaker]
    agent_share, customer_share = (party_shares.get(party) for party in ("agent", "customer"))
    has_speakers = "" not in shares
    utterances = [segment for segment in segments if not is_backchannel(segment.turn.text)]
    return CallMetrics(
        duration=round(end - start, 3),
        silence=round(sum(gaps), 3),
        longest_silence=round(max(gaps), 3),
        longest_monologue=round(_find_longest_monologue(utterances), 3) if has_speakers else None,
        interruptions=_count_interruptions(utterances) if has_speakers else None,
        words_per_minute=round(60 * sum(segment.word_count for segment in segments) / total_seconds, 1),
        agent_talk_share=agent_share and round(agent_share, 4),
        customer_talk_share=customer_share and round(customer_share, 4),
        talk_share={speaker: round(share, 4) for speaker, share in shares.items()} if has_speakers else None,
    )


def _get_speech_segments(turns: Sequence[Turn]) -> list[_Segment]:
    """Return the turns that have words and a positive duration, by start time.

    Returns none if they have under half of the words, because the untimed speech would count as silence.
    """
    segments, untimed_word_count = [], 0
    spellings: dict[str, str] = {}
    for turn in turns:
        word_count = len(find_words(blank_markers(turn.text)))
        if word_count and turn.start is not None and turn.end is not None and turn.end - turn.start > 1e-3:
            name = (turn.speaker or "").strip()
            speaker = spellings.setdefault(name.casefold(), name)
            segments.append(_Segment(turn.start, turn.end, speaker, turn, word_count))
        else:
            untimed_word_count += word_count
    if untimed_word_count > sum(segment.word_count for segment in segments):
        return []
    return sorted(segments, key=lambda segment: segment[:2])


def _find_gaps(segments: Iterable[_Segment], start: float, end: float) -> list[float]:
    """Return the durations of the intervals between `start` and `end` that no segment covers."""
    gaps, covered_until = [], start
    for segment in segments:
        gaps.append(max(segment.start - covered_until, 0.0))
        covered_until = max(covered_until, segment.end)
    return [*gaps, end - covered_until]


def _find_longest_monologue(segments: Iterable[_Segment]) -> float:
    longest_seconds, start, end, speaker = 0.0, 0.0, 0.0, None
    for segment in segments:
        if segment.speaker != speaker or segment.start - end > MAX_MONOLOGUE_PAUSE_SECONDS:
            start, end, speaker = segment.start, segment.end, segment.speaker
        end = max(end, segment.end)
        longest_seconds = max(longest_seconds, end - start)
    return longest_seconds


def _count_interruptions(segments: Iterable[_Segment]) -> int:
    """Count the segments that start during the other speaker's, unless they continue an earlier overlap."""
    interruption_count = 0
    latest: _Segment | None = None  # the segment that ends last so far
    interrupted: _Segment | None = None
    for segment in segments:
        if (
            latest
            and latest is not interrupted
            and latest.speaker != segment.speaker
            and latest.start < segment.start <= latest.end - MIN_INTERRUPTION_SECONDS
        ):
            interruption_count, interrupted = interruption_count + 1, latest
        if not latest or segment.end > latest.end:
            latest = segment
    return interruption_count
