"""The decoder of the findings head, on a stub graph."""

import numpy as np
import pytest

from turnsense import Concept, Turn
from turnsense.dialogue import STATUSES
from turnsense.schema import Schema
from turnsense.tasks.findings import decoder as decoder_module
from turnsense.tasks.findings.decoder import (
    FEATURE_SIZE,
    FindingDecoder,
    FindingsMemory,
    PresentFinding,
    encode_recent_concepts,
    get_recent_concepts,
)
from turnsense.tasks.findings.schema import FindingsSchema


@pytest.fixture
def tag_texts(create_chunk, monkeypatch, tmp_path):
    """A function that returns the statuses of the last text, given the stub's odds of a first denial."""

    def get_statuses(texts, denial_odds, memory, match_logit=0.0):
        def run_graph(history, marks, **_):
            odds = np.zeros((1, len(STATUSES)))
            odds[0, STATUSES.index("absent")] = 0 if history[0] else denial_odds
            return {"odds": odds, "naming": marks[:, :1] * 10.0}

        monkeypatch.setattr(decoder_module, "OnnxGraph", lambda path: run_graph)
        task_schema = FindingsSchema([Concept("fever")], match_threshold=-1)
        decoder = FindingDecoder(
            Schema(roles=[], contextual=False, tasks={"findings": task_schema}), tmp_path
        )
        for index, text in enumerate(texts, 1):
            turn = Turn(text)
            chunk = create_chunk(
                [turn], ["findings"] * (index == len(texts)), index, contexts=np.zeros((1, 1))
            )
            chunk.outputs["finding_tokens"] = np.full((20, FEATURE_SIZE + 1), match_logit)
            decoder.annotate_turns(chunk, memory)
        return [finding.status for finding in turn.findings]

    return get_statuses


def test_present_finding_expires_after_200_turns():
    findings = [PresentFinding(3, 7), PresentFinding(4, 2), PresentFinding(90, 7)]
    assert get_recent_concepts(findings, 203) == [7, 2, 7]
    assert get_recent_concepts(findings, 204) == [2, 7] and len(findings) == 2


def test_recent_concept_feature_is_logarithmic_and_bounded():
    assert encode_recent_concepts([1, 2, 2, 2, *[3] * 50], 4).tolist() == pytest.approx([0, 1, 2, 3])


@pytest.mark.parametrize(
    ("question", "answer", "denial_odds", "expected"),
    [
        ("Any fever?", "No.", 500, ["absent"]),
        ("Is the fever worse at night?", "No.", 20, []),
        ("And today?", "No fever.", 20, ["absent"]),
        ("Do you smoke?", "No.", 500, []),
    ],
)
def test_confident_denial_overrides_an_earlier_present_finding(
    tag_texts, question, answer, denial_odds, expected
):
    memory = FindingsMemory(present_findings=[PresentFinding(0, 0)])
    assert tag_texts([question, answer], denial_odds, memory) == expected


@pytest.mark.parametrize(
    ("text", "match_logit", "expected"),
    [("I teach.", -5.0, []), ("I teach.", 0.0, ["absent"]), ("No fever.", -5.0, ["absent"])],
)
def test_window_without_synonym_or_similar_token_is_skipped(tag_texts, text, match_logit, expected):
    assert tag_texts([text], 500, FindingsMemory(), match_logit) == expected
