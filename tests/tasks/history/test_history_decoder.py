"""A script has turns separated by " / ", each starting with D for the doctor or P for the patient."""

import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.concepts import Concept
from turnsense.dialogue import Finding, Turn
from turnsense.tasks.history.decoder import HistoryDecoder
from turnsense.tasks.history.reconciliation import MAX_ENTRY_COUNT, merge_history
from turnsense.tasks.history.terms import find_terms
from turnsense.tasks.history.topics import HistoryMemory

CONCEPTS = [Concept("cough"), Concept("rash"), Concept("chest pain"), Concept("seizure")]
DECODER = HistoryDecoder(CONCEPTS)
SIGNS = {"present": "+", "absent": "-", "uncertain": "?"}
UNLISTED_DRUGS = ["Vericiguat", "ubrogepant", "Otezla"]
CASES = {
    "medication": [
        ("D What do you take? / P Ramipril for my heart, and Lipitor.", "ramipril+ lipitor+"),
        ("P I'm on Vericiguat and I take Otezla.", "vericiguat+ otezla+"),
        ("D Any medications? / P Just ubrogepant.", "ubrogepant+"),
        ("D Any medications? / P Not at the moment.", "medications-"),
        ("D Any regular medicines? / P No. Oh, I do take warfarin.", "warfarin+"),
        ("D Are you still taking the digoxin? / P I am.", "digoxin+"),
        ("D Do you take insulin? / P No.", "insulin-"),
        ("D Do you take insulin? / P I can't remember.", "insulin?"),
        ("D We have you on sertraline, and I want you to start mirtazapine.", "sertraline+"),
        ("D Keep taking the naproxen, and I will add omeprazole.", "naproxen+"),
        ("D You can take codeine at night. / P Okay, I will take codeine.", ""),
        ("D I'd like you to take doxycycline. Keep taking the doxycycline for a week.", ""),
        ("D I'll prescribe naproxen. / P Okay, so I take the naproxen with food.", ""),
        ("D Would you be happy to try gabapentin? / P Yes.", ""),
        ("D Don't take any aspirin before the test.", ""),
        ("P Should I take aspirin?", ""),
        ("P My sister takes metformin.", ""),
        ("P I was taking citalopram but I stopped it.", "citalopram (past use)-"),
        ("P I don't take the statin anymore.", "statin (past use)-"),
        ("P I take atenolol, not bisoprolol.", "atenolol+ bisoprolol-"),
        ("P I tried Gaviscon last week.", "gaviscon (recent use)?"),
        ("P I take the bus and I use crutches.", ""),
        ("D The chart lists Zocor and Ambien.", "zocor+ ambien+"),
        ("D You were prescribed ranitidine. Do you still take it? / P Not any more.", "ranitidine-"),
        ("D You are on Norvasc. Any side effects? / P No.", "norvasc+"),
        ("D Do you take warfarin or apixaban? / P Yes.", "warfarin? apixaban?"),
        ("D Do you take warfarin or apixaban? / P Yes, apixaban.", "apixaban+"),
        ("D What medicines does your father take? / P He takes digoxin.", "digoxin+"),
        ("P I tried melatonin in May. I've been taking it every night since.", "melatonin+"),
        ("P I take about three Tums a day.", "tums+"),
        ("D Your iron was low. / P I take iron.", "iron+"),
        ("D What do you take? / P Painkillers. / D Which? / P Tramadol.", "tramadol+"),
        ("D Are you on any medication? Yes, I take lithium.", "lithium+"),
        ("D What have you tried for it? / P I took some Voltaren.", "voltaren (recent use)?"),
        ("P I took warfarin a few years ago.", "warfarin (past use)-"),
        ("D How are you getting on with the apixaban?", "apixaban+"),
        ("D Have you felt dizzy since you started the tamsulosin?", "tamsulosin+"),
        ("D Do you take anything besides the digoxin? / P No.", "digoxin+"),
        ("D Continue your medicines except Prozac.", "prozac (past use)-"),
        ("D It's due to the furosemide that you've been taking.", "furosemide+"),
        ("D They gave you Toradol in the ambulance.", "toradol (recent use)?"),
        ("D In May I gave you Neurontin. Are you still taking it? / P Yes.", "neurontin+"),
        ("D Do you carry an EpiPen? / P Yes, always.", "epipen+"),
        ("D Have you heard of Ozempic? / P Yes.", ""),
        ("D You are not on Cardizem at the moment.", "cardizem-"),
        ("D I have Diovan and Flomax listed here.", "diovan+ flomax+"),
        ("D I'm not changing your Lipitor.", "lipitor+"),
        ("D Your blood pressure is being treated with losartan.", "losartan+"),
        ("P I can't sleep without Ambien.", "ambien+"),
        ("D How have you been since finishing the doxycycline? / P No more fevers.", ""),
        ("P I did not take my furosemide this morning.", "furosemide+"),
        ("P I'll sometimes take Zyrtec.", "zyrtec+"),
        ("P I take amlodipine. / D You take amlodopine, okay.", "amlodipine+"),
        ("D Have you been taking your insulin for it, ma'am? / P Yes.", "insulin+"),
        (
            "D Let's review your medicines. Ramipril five milligrams, and aspirin. / P Yes.",
            "ramipril+ aspirin+",
        ),
        ("D The allopurinol seems to be working.", "allopurinol+"),
        ("D Did you take your insulin today? / P No.", "insulin+"),
        ("P They changed me from atenolol to bisoprolol.", "atenolol (past use)- bisoprolol+"),
        ("P I'm supposed to take metformin.", "metformin?"),
        ("D I'm sending cephalexin to the pharmacy. Is the cephalexin okay for you? / P Yes.", ""),
        ("D Do you take ramipril? / P Yes. No side effects.", "ramipril+"),
        ("D Are you on blood thinners? / P No. / D Okay. / P Oh, I do take apixaban.", "apixaban+"),
        ("D We will get your oxygen saturation and your lithium level.", ""),
        ("D Any new medications? / P No.", ""),
        (
            "D I have your list here. You are on ramipril. Also metformin. And Crestor.",
            "ramipril+ metformin+ crestor+",
        ),
        ("D I will give you naproxen. And omeprazole.", ""),
    ],
    "allergy": [
        ("D Any allergies? / P Penicillin and latex.", "penicillin+ latex+"),
        ("D Any allergies? / P None.", "allergies-"),
        ("D Any allergies? / P Yes, to papaya.", "papaya+"),
        ("D Any allergies? / P No. Well, codeine gives me hives.", "codeine+"),
        ("D Any drug allergies? / P No, but I'm allergic to mango.", "mango+ drug allergies-"),
        ("D Are you allergic to penicillin? / P No.", "penicillin-"),
        ("D Are you allergic to penicillin? / P Yes.", "penicillin+"),
        ("P I'm not allergic to aspirin, but I have a sulfa allergy.", "aspirin- sulfa+"),
        ("P I might be allergic to shellfish.", "shellfish?"),
        ("P I take Zyrtec for my allergies.", ""),
        ("P My son is allergic to peanuts.", ""),
        ("D If you are allergic to iodine, tell the nurse.", ""),
        ("D I see that you have no known drug allergies.", "drug allergies-"),
        ("D Do you have any allergies to animals? / P No.", "animals-"),
        ("D Do you have any allergies to animals?", ""),
        ("D Any allergies? / P Yes.", "allergies?"),
        ("D Any allergies? / P Yes. / D To what? / P Codeine.", "codeine+"),
        ("D You are allergic to morphine. / P No, I never was.", "morphine-"),
        ("D So you're not allergic to anything? Okay. / P Mm-hmm.", "allergies-"),
        ("P I get hay fever.", "hay fever+"),
    ],
    "condition": [
        ("D Any medical problems? / P Asthma and gout.", "asthma+ gout+"),
        ("D Do you have diabetes? / P No, I have never had diabetes.", "diabetes-"),
        ("D She has a history of sarcoidosis and liver disease.", "sarcoidosis+ liver disease+"),
        ("P I had a tuberculosis test, and I was at home because of covid.", ""),
        ("D I think you have bronchitis.", ""),
        ("P I used to get seizures as a child.", "seizure (past)+"),
        ("P I'm worried it could be cancer.", "cancer (hypothetical)?"),
        ("P I'm here about my daughter. My daughter has eczema.", "eczema+"),
        ("P I think one of my uncles had bowel cancer.", ""),
        ("P I came in case I have pneumonia.", "pneumonia (hypothetical)?"),
        ("P I have been vaccinated against measles.", ""),
        ("D Were there problems after either surgery? / P No.", ""),
        ("D Let's talk about your gout, psoriasis and hernia.", "gout+ psoriasis+ hernia+"),
        ("P I have asthma and my dad has gout.", "asthma+"),
        ("D Any history of cancer? / P Yes, my sister.", ""),
        ("P I have high blood pressure. I have gout, but not asthma.", "high blood pressure+ gout+ asthma-"),
        ("P My cat has diabetes.", ""),
        ("P I have a brother. He has epilepsy.", ""),
    ],
    "family": [
        ("P My father had a stroke and my aunt has lupus.", "father: stroke+ aunt: lupus+"),
        ("D Any family history of cancer? / P No.", "family: cancer-"),
        ("D Does anything run in your family? / P Diabetes.", "family: diabetes+"),
        ("P My husband has a cough.", "husband: cough+"),
        ("P My wife says I have asthma.", ""),
        ("P My wife noticed the rash.", ""),
        ("P I think one of my uncles had bowel cancer.", "uncles: bowel cancer+"),
        ("P My dad's sister has lupus.", "dad's sister: lupus+"),
        ("P My cousin on my mother's side has epilepsy.", "cousin: epilepsy+"),
        ("D Any family history? / P There is diabetes on my mum's side.", "mum's side: diabetes+"),
        (
            "P My father has gout and my mother has lupus. He has asthma.",
            "father: gout+ mother: lupus+ father: asthma+",
        ),
        ("D Any family history of stroke? / P Yes, my aunt had a stroke.", "aunt: stroke+"),
        ("D Any family history? / P No. / D What about any cancers? / P No cancers.", "family: cancers-"),
        ("D Any other cancers in the family? / P No.", ""),
    ],
    "social": [
        ("D Do you smoke? / P Yes, ten a day.", "smoking: ten a day+"),
        ("D Do you smoke? / P No, I quit in 2019.", "smoking: former use+"),
        ("D Do you smoke or drink alcohol? / P No.", "smoking- alcohol-"),
        ("D Do you smoke or drink? / P I have never smoked.", "smoking-"),
        ("D Do you use any street drugs? / P Absolutely not.", "recreational drugs-"),
        ("D Do you smoke? / P No. Smoking is disgusting.", "smoking-"),
        ("D Do you smoke? / P I smoke five a day. I used to smoke far more.", "smoking: five a day+"),
        ("D Do you smoke? / P Half a pack to a pack a day.", "smoking: half a pack to a pack a day+"),
        ("D Any cannabis? / P No, not very often.", "cannabis?"),
        ("D Any history of alcohol abuse? / P No.", ""),
        ("D Does anyone at home smoke? / P Yes, my husband smokes.", ""),
        ("D You don't smoke, do you? / P Yes, I do.", "smoking+"),
        ("D Do you smoke? / P Not since college.", "smoking: former use+"),
        ("D Have you tried a neti pot? / P No.", ""),
        ("D You should avoid alcohol. / P Okay.", ""),
        (
            "D What do you do for work? / P I'm a bus driver. I live alone.",
            "occupation: bus driver+ lives alone+",
        ),
    ],
}


def parse_script(script):
    return [Turn(line[2:], {"D": "doctor", "P": "patient"}[line[0]]) for line in script.split(" / ")]


def extract_history(turns, memory=None):
    memory = memory or HistoryMemory()
    for turn_index, turn in enumerate(turns):
        DECODER.add_turn(turn_index, turn, memory)
    return merge_history(memory.statements)


def format_entries(turns, category):
    entries = [entry for entry in extract_history(turns) if entry.category == category]
    return " ".join(entry.text.lower() + SIGNS[entry.status] for entry in entries)


@pytest.mark.parametrize("is_recogniser_text", [False, True])
@pytest.mark.parametrize(
    ("category", "script", "expected_entries"),
    [(category, *case) for category, cases in CASES.items() for case in cases],
)
def test_history_entries(category, script, expected_entries, is_recogniser_text):
    turns = parse_script(script)
    if is_recogniser_text:
        turns = [Turn(re.sub(r"[.,?]", "", turn.text.lower()), turn.speaker) for turn in turns]
    assert format_entries(turns, category) == expected_entries


def test_unlisted_drugs_are_not_in_term_lists():
    assert not find_terms(" ".join(UNLISTED_DRUGS))


def test_roles_come_from_words_when_speaker_tags_are_swapped():
    turns = parse_script(
        "P How are you, and what brings you in? / D My back is sore and my legs are stiff."
        " / P Do you take diazepam? / D No, I take baclofen. / P You could try naproxen."
    )
    assert format_entries(turns, "medication") == "baclofen+ diazepam-"


def test_allergen_is_not_medication():
    assert format_entries(parse_script("D Any allergies? / P I can't take ibuprofen."), "medication") == ""


def test_carer_account_is_patient_history():
    turns = parse_script("P My mother has a bad cough. / D Any medications? / P My mother takes digoxin.")
    turns[0].findings = [Finding("cough", "present")]
    assert [(entry.category, entry.text) for entry in extract_history(turns)] == [("medication", "digoxin")]


def test_carer_facts_are_not_patient_history():
    turns = parse_script(
        "P I brought my son in. / D Do you smoke? / P Yes. I work as a chef. I take ramipril."
        " / D Does he take any medicines? / P He takes cetirizine."
    )
    assert [entry.text for entry in extract_history(turns)] == ["cetirizine"]


def test_evidence_has_question_and_answer():
    (entry,) = extract_history(parse_script("D Do you take Eliquis? / P Um, yes."))
    assert [(item.turn, item.text) for item in entry.evidence] == [(0, "Eliquis"), (1, "yes")]


def test_memory_is_bounded_and_serialisable():
    memory = HistoryMemory()
    names = [f"zy{first}{second}vastatin" for first in "bcdfghklmnprstvwz" for second in "abcdefghiklmnopru"]
    assert len(extract_history([Turn(f"I take {name}.") for name in names], memory)) == MAX_ENTRY_COUNT
    assert msgspec.json.decode(msgspec.json.encode(memory), type=HistoryMemory) == memory


WORDS = re.findall(r"[\w']+|[?./]", " ".join(case[0] for cases in CASES.values() for case in cases))


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=12), max_size=6))
def test_evidence_spans_match_source_text(word_lists):
    turns = [Turn(" ".join(words), "AB"[index % 2]) for index, words in enumerate(word_lists)]
    for entry in extract_history(turns):
        assert entry.text and all(
            turns[item.turn].text[item.start : item.end] == item.text for item in entry.evidence
        )
