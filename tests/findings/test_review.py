from datetime import datetime

import pytest

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Evidence, Finding, HistoryEntry, Turn
from turnsense.errors import InputError
from turnsense.findings.reports.note import format_note
from turnsense.findings.review import merge_labels, reviews
from turnsense.tasks.findings.readability import LANGUAGE_WARNING, NO_PATIENT_WARNING, NO_SPEECH_WARNING

SYMPTOMS = [Concept(name) for name in ("fever", "cough", "headache", "chest pain", "rash")]


def create_review(*turns, concepts=(), **fields):
    return next(reviews([Dialogue(list(turns), **fields)], concepts))


def get_section_names(review):
    return {title: [item.name for item in items] for title, items in review.get_sections().items()}


def test_conflicting_evidence_is_quoted():
    denial = Finding("fever", "absent", 0.9, [Evidence(0, 4, 9), Evidence(1)])
    (item,) = create_review(
        Turn("Any fever?", "doctor", 61.9),
        Turn("No.", "patient", 63, findings=[denial]),
        Turn("I did have one.", "patient", 3725, findings=[Finding("fever", "present")]),
    ).items
    assert (item.final.status, item.section) == ("present", "Check")
    assert item.conflicting.quotes[0].span_text == "fever"
    assert item.format_evidence() == [
        '(1:02:05) patient: "I did have one."',
        'Conflicting evidence, absent: (01:01) doctor: "Any fever?" (01:03) patient: "No."',
    ]


def test_repeated_finding_is_quoted_once():
    turn = Turn("A cough.", findings=[Finding("cough", "present")])
    assert create_review(turn, turn).items[0].format_evidence() == ['(turn 1) "A cough."']


def test_items_are_sorted_by_system_then_status():
    concepts = [
        Concept("fever", (), "General"),
        Concept("cough", (), "chest"),
        Concept("chills", (), "general"),
    ]
    statuses = {"unlisted": "present", "cough": "absent", "Fever": "absent", "chills": "present"}
    review = create_review(
        Turn("…", findings=[Finding(*pair) for pair in statuses.items()]), concepts=concepts
    )
    assert [(system, [item.name for item in items]) for system, items in review.by_system()] == [
        ("General", ["chills", "fever"]),
        ("chest", ["cough"]),
        ("other", ["unlisted"]),
    ]


def test_sections_start_with_red_flags_and_separate_low_confidence():
    findings = [
        Finding("cough", "present", 0.9),
        Finding("rash", "present", 0.5),
        Finding("suicidal thoughts", "uncertain", 0.5),
        Finding("chest pain", "absent", 0.9),
    ]
    history = [
        HistoryEntry("medication", "aspirin", "present", 0.9),
        HistoryEntry("allergy", "egg", "present", 0.6),
    ]
    review = create_review(Turn("Words.", findings=findings), history=history)
    assert list(get_section_names(review).items()) == [
        ("Red flags", ["suicidal thoughts"]),
        ("Check", ["rash", "egg"]),
        ("Review of systems", ["cough", "chest pain"]),
        ("History", ["aspirin"]),
    ]
    assert format_note(review) == [
        "Reports cough.",
        "Denies chest pain.",
        "Medications: aspirin.",
        "To check: suicidal thoughts [uncertain]; rash [present]; egg [allergy, present].",
    ]


@pytest.mark.parametrize(
    ("text", "expected_section"),
    [
        ("My headache came on suddenly.", "Red flags"),
        ("It's the worst headache of my life.", "Red flags"),
        ("I have a mild headache.", "Review of systems"),
    ],
)
def test_attributes_decide_whether_headache_is_red_flag(text, expected_section):
    review = create_review(Turn(text, findings=[Finding("headache", "present")]), concepts=SYMPTOMS)
    assert get_section_names(review) == {expected_section: ["headache"]}


def test_note_separates_history_statuses():
    entries = [
        ("medication", "ramipril", "present"),
        ("medication", "codeine (recent use)", "uncertain"),
        ("medication", "warfarin (past use)", "absent"),
        ("medication", "insulin", "absent"),
        ("family", "aunt: gout", "present"),
        ("family", "family: cancer", "absent"),
        ("social", "smoking: ten a day", "present"),
    ]
    review = create_review(Turn("I am fine."), history=[HistoryEntry(*entry) for entry in entries])
    assert format_note(review) == [
        "Medications: ramipril. Taken recently: codeine. No longer takes warfarin. Not taking insulin.",
        "Family history: gout (aunt). Denies cancer.",
        "Social history: smoking (ten a day).",
    ]


def test_note_keeps_the_letter_case_of_names_in_attributes():
    turn = Turn(
        "Since Monday I have had a cough when I walk.", "patient", findings=[Finding("cough", "present")]
    )
    assert format_note(create_review(turn, concepts=SYMPTOMS)) == [
        "Reports cough (since Monday, when I walk)."
    ]


def test_note_has_attributes_and_denial_scopes_and_input_is_unchanged():
    turns = [
        Turn("I have had a cough for two weeks.", "patient", findings=[Finding("cough", "present")]),
        Turn("Any chest pain at rest?", "doctor"),
        Turn("No.", "patient", findings=[Finding("chest pain", "absent")]),
    ]
    review = create_review(*turns, concepts=SYMPTOMS)
    assert format_note(review) == ["Reports cough (for two weeks).", "Denies chest pain (at rest)."]
    assert turns[0].findings[0].attributes is None


@pytest.mark.parametrize(
    ("texts", "expected_message"),
    [
        (["¿Tiene usted fiebre o dolor de cabeza?", "No, pero tengo tos desde ayer."], LANGUAGE_WARNING),
        (["Haben Sie Fieber?", "Nein, aber ich habe seit gestern Husten."], LANGUAGE_WARNING),
        (["发烧吗？", "不发烧，有点咳嗽。"], LANGUAGE_WARNING),
        (["[noise]", " "], NO_SPEECH_WARNING),
        (["Do you have a fever?"], NO_PATIENT_WARNING),
        (["Which medications?", "Levetiracetam and hydrochlorothiazide, that is all."], "No findings."),
    ],
)
def test_unreadable_transcript_gets_warning(texts, expected_message):
    turns = [Turn(texts[0], "doctor"), *(Turn(text, "patient", findings=[]) for text in texts[1:])]
    assert create_review(*turns, concepts=SYMPTOMS).message == expected_message


def test_model_of_another_language_gives_no_language_warning():
    turn = Turn("不发烧，有点咳嗽。", findings=[Finding("咳嗽", "present")])
    assert create_review(turn, concepts=[Concept("咳嗽")]).message is None


def test_long_turn_is_quoted_around_evidence_span():
    text = "well " * 1000 + "no fever" + " and so on" * 1000
    finding = Finding("fever", "absent", evidence=[Evidence(0, 5003, 5008)])
    quote = create_review(Turn(text, findings=[finding])).items[0].final.quotes[0]
    assert quote.text.startswith("…well") and quote.text.endswith("…")
    assert "well no fever and" in quote.text and len(quote.text) < 420


def test_conversations_without_id_are_numbered():
    names = [review.conversation for review in reviews([Dialogue([], 0), Dialogue([])])]
    assert names == ["0", "conversation 2"]


@pytest.mark.parametrize(
    ("date", "expected_date"), [("14 March 2026", datetime(2026, 3, 14)), ("03/04/2026", None)]
)
def test_only_unambiguous_date_is_used(date, expected_date):
    assert create_review(meta={"Date": date}).date == expected_date


def test_evidence_turn_out_of_range_raises():
    with pytest.raises(InputError, match="refers to turn 4"):
        create_review(Turn("No.", findings=[Finding("fever", "absent", evidence=[Evidence(4)])]))


def test_label_without_evidence_takes_predicted_evidence():
    def create_dialogue(finding):
        return Dialogue([Turn("Any fever?"), Turn("Hmm.", findings=[finding])])

    prediction = Finding("fever", "absent", 0.6, [Evidence(0, 4, 9), Evidence(1)])
    merged = merge_labels(create_dialogue(Finding("fever", "uncertain")), create_dialogue(prediction))
    (item,) = create_review(*merged.turns).items
    assert (item.final.status, item.final.confidence) == ("uncertain", None)
    assert item.format_evidence() == ['(turn 1) "Any fever?"', '(turn 2) "Hmm."']
