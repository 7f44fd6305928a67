"""Build a patient's history from an interview, one turn at a time."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Evidence, HistoryEntry, Turn
from turnsense.tasks.attributes.mentions import get_concept_matcher
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.history import allergies, conditions, medications, social
from turnsense.tasks.history.answers import Answer, create_evidence, resolve_pending
from turnsense.tasks.history.candidates import MEDIUM_CONFIDENCE, Candidate, ClauseContext
from turnsense.tasks.history.drug_names import find_drugs
from turnsense.tasks.history.reconciliation import GENERAL_KEYS, add_statement, merge_history, remove_suffix
from turnsense.tasks.history.terms import Term, find_terms, is_possible_term
from turnsense.tasks.history.topics import HistoryMemory, Statement, update_topic
from turnsense.tasks.protocols import Decoder
from turnsense.text.clauses import Clause

MAX_PENDING_COUNT = 20
_MAX_ANTECEDENT_DISTANCE = 4  # turns between a drug's name and a pronoun for it
_MAX_FILLER_WORD_COUNT = 2  # of a clause between an assertion and the question about it
_MIN_SPELLING_SIMILARITY = 0.85  # at which two names in one dialogue are the same drug
_PRIOR_USE = re.compile(r"\b(?:already|been|currently|still|am on|am taking|tried|took|used to)\b")
_LIST_WORD = re.compile(r"\b(?:or|any|(?<!looks )(?<!sounds )like)\b")
_CONFIRMATION_REQUEST = re.compile(
    r"\b(?:right|correct|true)$|\b(?:take|taking|use|using|on) (?:it|that|this|them)(?: (?!before)\w+)?$"
)
_CURRENT_USE_QUESTION = re.compile(
    r"\b(?:you|he|she) still (?:take|taking|use|using|on) (?:it|that|this|them)\b"
)
# A clause with no term and none of these words has no candidate, unless it answers a history question.
_KEYWORDS = allergies.KEYWORDS | medications.GENERAL_KEYWORDS | social.KEYWORDS | conditions.SYMPTOM_KEYWORDS


class HistoryDecoder(Decoder[HistoryMemory]):
    memory_type = HistoryMemory
    uses_network = False

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._matcher = get_concept_matcher(tuple(concepts))
        self._concepts = concepts

    def annotate_turns(self, chunk: TurnChunk, memory: HistoryMemory) -> None:
        for turn_index, turn in enumerate(chunk.turns, chunk.first_index):
            self.add_turn(turn_index, turn, memory)

    def annotate_dialogue(self, dialogue: Dialogue, memory: HistoryMemory) -> None:
        dialogue.history = merge_history(memory.statements)

    def add_turn(self, turn_index: int, turn: Turn, memory: HistoryMemory) -> None:
        reported = [item.concept.casefold() for item in turn.findings or () if item.status != "absent"]
        relatives, answer = memory.relatives, Answer()
        previous_text, previous_candidate, was_clinician = "", None, None
        for clause, is_clinician in memory.speakers.attribute_clauses(turn):
            if is_clinician != was_clinician:
                if answer.status:
                    resolve_pending(memory, answer)
                    answer = Answer()
                previous_text, previous_candidate, was_clinician = "", None, is_clinician
            has_term = any(map(is_possible_term, clause.words))
            terms = find_terms(clause.text) if has_term else []
            if is_clinician:
                update_topic(memory, clause, terms)
            if is_clinician and not (memory.asserted or terms) and clause.is_question:
                _question_last_drug(memory, turn_index, clause)
            elif memory.asserted:
                _question_assertion(memory, clause, is_clinician)
            relatives.update_patient(turn, clause, is_clinician, memory.topic)
            subjects = relatives.find_subjects(turn_index, turn.speaker, clause, is_clinician, memory.topic)
            if not is_clinician:
                memory.is_question_answered = True
                if memory.pending:
                    answer.add_clause(memory, turn_index, turn.text, clause, subjects)
            candidates: list[Candidate] = []
            if has_term or subjects or memory.topic or not _KEYWORDS.isdisjoint(clause.word_set):
                context = ClauseContext(
                    clause,
                    is_clinician,
                    memory.topic,
                    memory.question,
                    subjects,
                    previous_text,
                    previous_candidate,
                )
                candidates = self._find_candidates(context, terms if has_term else None, reported)
                if candidates:
                    _add_candidates(memory, context, candidates, turn_index, turn.text)
                    answer.candidates += [] if is_clinician else candidates
            if memory.last_drug and not is_clinician:
                _resolve_drug_pronoun(memory, turn_index, turn.text, clause)
            previous_text, previous_candidate = clause.text, candidates[-1] if candidates else None
        if answer.status:
            resolve_pending(memory, answer)
        if reported:
            relatives.has_findings = True

    def _find_candidates(
        self, context: ClauseContext, terms: list[Term] | None, reported_concepts: list[str]
    ) -> list[Candidate]:
        """`terms` are the clause's listed terms, or None if none of its words can be a term at all."""
        words = context.clause.word_set
        candidates: list[Candidate] = []
        named_conditions, drugs = [], []
        if terms is not None:
            named_conditions = conditions.find_condition_terms(context.clause, terms)
            is_list_expected = context.topic in ("medication", "allergy")
            drugs = find_drugs(context.clause, [*terms, *named_conditions], is_list_expected)
        if terms or drugs or context.topic == "allergy" or not allergies.KEYWORDS.isdisjoint(words):
            candidates += allergies.find_allergies(context, drugs, terms or [])
            allergens = {candidate.key for candidate in candidates}
            drugs = [drug for drug in drugs if drug.key not in allergens]
        if drugs or not medications.GENERAL_KEYWORDS.isdisjoint(words):
            candidates += medications.find_medications(context, drugs)
        symptoms = []
        if conditions.can_have_history_symptom(context):
            symptoms = [
                Term(start, end, self._concepts[index].name, "symptom")
                for start, end, index in self._matcher.find(context.text)
                if self._concepts[index].name.casefold() not in reported_concepts
            ]
        if named_conditions or symptoms:
            candidates += conditions.find_conditions(context, named_conditions, symptoms)
        if context.topic == "social" or not social.KEYWORDS.isdisjoint(words):
            candidates += social.find_social_history(context)
        return candidates


def _question_assertion(memory: HistoryMemory, clause: Clause, is_clinician: bool) -> None:
    """Make the clinician's last assertion depend on the answer, after "Is that right?" or a bare "No"."""
    if is_clinician and not clause.is_question and len(clause.words) <= _MAX_FILLER_WORD_COUNT:
        return
    if is_clinician:
        is_questioned = clause.is_question and bool(_CONFIRMATION_REQUEST.search(clause.text))
    else:
        is_questioned = clause.text == "no" and not (memory.pending or memory.asserted[0].is_alternative)
    if is_questioned and len(memory.asserted) == 1:  # of several assertions, a "no" could deny any one
        memory.pending += memory.asserted
        memory.is_question_answered = False
    memory.asserted = []


def _question_last_drug(memory: HistoryMemory, turn_index: int, clause: Clause) -> None:
    """Let the answer to "Are you still taking it?" decide whether the last drug is in use."""
    if _CURRENT_USE_QUESTION.search(clause.text) and (drug := _get_last_drug(memory, turn_index)):
        entry = replace(drug.entry, text=remove_suffix(drug.entry.text), status="present")
        memory.pending, memory.is_question_answered = [Statement(drug.key, entry)], False


def _add_candidates(
    memory: HistoryMemory, context: ClauseContext, candidates: list[Candidate], turn_index: int, text: str
) -> None:
    has_list_word = bool(_LIST_WORD.search(context.text))
    if any(candidate.needs_answer for candidate in candidates):
        memory.is_question_answered = False
        for statement in memory.pending:  # a "yes" can be meant for the later question only
            statement.is_alternative = True
    for candidate in candidates:
        evidence = create_evidence(turn_index, text, context.clause, candidate.start, candidate.end)
        key, entry = f"{candidate.category} {candidate.key}", _create_entry(candidate, evidence)
        if candidate.category == "medication" and candidate.key != medications.GENERAL_KEY:
            key = _resolve_drug_key(memory, key, candidate)
            is_known = key in memory.statements
            if candidate.status is None:
                if not is_known:
                    memory.proposed_drugs = [*memory.proposed_drugs[-MAX_PENDING_COUNT:], key]
                continue
            # Instructions for a new prescription ("keep taking it for a week") show no current use.
            is_prior_use = not context.is_clinician and _PRIOR_USE.search(context.text)
            if key in memory.proposed_drugs and not is_known and not is_prior_use:
                continue
            memory.last_drug = Statement(key, entry)
        if candidate.needs_answer:
            statement = Statement(key, entry, candidate.status is not None, has_list_word)
            memory.pending = [*memory.pending[-MAX_PENDING_COUNT:], statement]
            continue
        add_statement(memory.statements, key, entry, candidate.is_correction)
        if context.is_clinician and entry.status == "present":
            # A "no" can answer another part of a clause such as "You take it, any side effects?".
            statement = Statement(key, entry, False, has_list_word or context.clause.is_question)
            memory.asserted = [*memory.asserted[-MAX_PENDING_COUNT:], statement]


def _create_entry(candidate: Candidate, evidence: Evidence) -> HistoryEntry:
    text = candidate.text
    # The source text keeps a name's letter case and spelling, as in "B12".
    is_verbatim = re.sub(r"\W", "", evidence.text or "").lower() == text.replace(" ", "")
    if is_verbatim and evidence.text and candidate.category != "social" and candidate.key not in GENERAL_KEYS:
        text = evidence.text
    status = candidate.status or "present"
    return HistoryEntry(candidate.category, text + candidate.suffix, status, candidate.confidence, [evidence])


def _resolve_drug_key(memory: HistoryMemory, key: str, candidate: Candidate) -> str:
    """Return the key of an earlier drug of which `candidate` is a misspelling, or else `key`."""
    if key in memory.statements or find_terms(candidate.text):
        return key
    keys_by_name = {
        remove_suffix(statements[0].text).lower(): other_key
        for other_key, statements in memory.statements.items()
        if other_key.startswith(f"medication {candidate.key[0]}") and find_terms(statements[0].text)
    }
    names = get_close_matches(candidate.key, keys_by_name, 1, _MIN_SPELLING_SIMILARITY)
    return keys_by_name[names[0]] if names else key


def _get_last_drug(memory: HistoryMemory, turn_index: int) -> Statement | None:
    """Return the drug that a pronoun at `turn_index` can refer to."""
    evidence = memory.last_drug.entry.evidence if memory.last_drug else None
    return (
        memory.last_drug if evidence and turn_index - evidence[0].turn <= _MAX_ANTECEDENT_DISTANCE else None
    )


def _resolve_drug_pronoun(memory: HistoryMemory, turn_index: int, text: str, clause: Clause) -> None:
    """Apply "I stopped it" or "I take it daily" to the last drug."""
    drug = _get_last_drug(memory, turn_index)
    if drug and (status := medications.get_pronoun_status(clause.text)):
        clause_evidence = create_evidence(turn_index, text, clause, 0, len(clause.text))
        evidence = [*(drug.entry.evidence or ()), clause_evidence]
        name = remove_suffix(drug.entry.text) + (medications.PAST_SUFFIX if status == "absent" else "")
        entry = replace(drug.entry, text=name, status=status, confidence=MEDIUM_CONFIDENCE, evidence=evidence)
        add_statement(memory.statements, drug.key, entry, is_correction=status == "absent")
