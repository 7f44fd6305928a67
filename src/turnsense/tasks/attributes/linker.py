"""Link attribute spans to findings, one turn at a time.

Patterns propose the spans. A linear classifier scores each span with each concept under discussion.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import chain, repeat
from operator import attrgetter

from turnsense.concepts import Concept
from turnsense.dialogue import Attribute, Finding, Turn
from turnsense.tasks.attributes.features import SpanContext, Utterance
from turnsense.tasks.attributes.mentions import (
    MAX_ATTRIBUTE_COUNT,
    MentionFinder,
    TurnContext,
    add_attribute,
    create_attribute,
)
from turnsense.tasks.attributes.scopes import find_scopes
from turnsense.tasks.attributes.spans import ATTRIBUTE_FINDER, AttributeSpan, find_measurements, is_measurable
from turnsense.tasks.attributes.topics import AttributeMemory, get_question_cues
from turnsense.text.clauses import Clause
from turnsense.text.interview import get_answer_status

MAX_CACHED_TURN_COUNT = 4
MAX_CACHED_TEXT_LENGTH = 2000
WEIGHTS_FILE_NAME = "link_weights.json"  # by attribute type and feature
MIN_LOGIT = -0.15
MAX_MARGIN = 0.5  # below the best concept's logit, for a span that describes several
_MAX_BACKCHANNEL_WORD_COUNT = 2
_MAX_MAIN_TOPIC_COUNT = 3
_MAX_UTTERANCE_CLAUSE_COUNT = 30
_SHARED_TYPES = ("onset", "duration")  # one span of these can describe a whole list of symptoms
_OPEN_QUESTION_WORDS = frozenset({"how", "what", "where", "which", "or", "scale", "anything", "no", "not"})

Link = tuple[str, Attribute]


@cache
def load_weights() -> dict[str, dict[str, float]]:
    weights: dict[str, dict[str, float]] = json.loads(
        (files(__package__) / "data" / WEIGHTS_FILE_NAME).read_bytes()
    )
    return weights


class AttributeLinker:
    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._finder = MentionFinder(concepts)

    def annotate_turn(self, memory: AttributeMemory, turn_index: int, turn: Turn) -> None:
        """Set the attributes of the findings of `turn`, and record all of its attributes in `memory`."""
        reported: dict[str, Finding] = {}
        denials: dict[str, Finding] = {}
        for finding in turn.findings or ():
            (denials if finding.status == "absent" else reported)[finding.concept.casefold()] = finding
        links = self.link_turn(memory, turn_index, turn, reported, denials)
        for concept, finding in reported.items():
            own_attributes: list[Attribute] = []
            for linked_concept, attribute in links:
                if linked_concept == concept:
                    add_attribute(own_attributes, attribute)
            links += [(concept, attribute) for attribute in finding.attributes or ()]
            finding.attributes = finding.attributes or own_attributes or None
        for concept, attribute in links:
            if concept in memory.attributes:
                add_attribute(memory.attributes[concept], attribute)
        if denials:
            texts = dict([*memory.recent_texts, (turn_index, turn.text)])
            for concept, scopes in find_scopes(self._finder, turn_index, texts, denials).items():
                denials[concept].attributes = denials[concept].attributes or scopes or None
        if len(turn.text) <= MAX_CACHED_TEXT_LENGTH:
            memory.recent_texts.append((turn_index, turn.text))
            del memory.recent_texts[:-MAX_CACHED_TURN_COUNT]

    def link_turn(
        self,
        memory: AttributeMemory,
        turn_index: int,
        turn: Turn,
        reported: dict[str, Finding],
        denials: dict[str, Finding],
    ) -> list[Link]:
        """Return the attributes that `turn` states or confirms, and update the state of the interview."""
        for concept in reported:
            memory.attributes.setdefault(concept, [])
            memory.first_turns.setdefault(concept, turn_index)
        spoken_clauses = memory.speakers.attribute_clauses(turn)
        context = TurnContext(turn_index, turn.text, reported, denials, self._finder)
        if reported and not memory.main_topics:
            memory.main_topics = context.sort_reported()[:_MAX_MAIN_TOPIC_COUNT]
        links: list[Link] = []
        for clauses, is_clinician in _group_clauses(spoken_clauses):
            if is_clinician:
                links += self._read_clinician_clauses(memory, context, clauses, len(spoken_clauses))
            else:
                links += self._read_patient_clauses(memory, context, clauses)
        if reported:
            memory.set_topics(context.sort_reported())
        return links

    def select_concepts(self, context: SpanContext, span: AttributeSpan, concepts: list[str]) -> list[str]:
        """Return those of `concepts` that `span` describes."""
        get_weight = load_weights()[span.type].get
        span_logit = sum(map(get_weight, context.get_span_features(), repeat(0.0)))
        logits = {
            concept: span_logit + sum(map(get_weight, context.get_link_features(concept), repeat(0.0)))
            for concept in concepts
        }
        best_concept = max(logits, key=logits.__getitem__)
        if logits[best_concept] < MIN_LOGIT:
            return []
        if span.type not in _SHARED_TYPES:
            return [best_concept]
        min_logit = max(MIN_LOGIT, logits[best_concept] - MAX_MARGIN)
        coordinated = context.get_coordinated_concepts(best_concept)
        return [concept for concept in concepts if logits[concept] >= min_logit or concept in coordinated]

    def _read_clinician_clauses(
        self, memory: AttributeMemory, turn: TurnContext, clauses: list[Clause], turn_clause_count: int
    ) -> list[Link]:
        """Record the question in `clauses`, and hold its attributes until the patient confirms them."""
        text = " ".join([clause.text for clause in clauses])
        is_short = text.count(" ") < _MAX_BACKCHANNEL_WORD_COUNT
        concepts = []
        if memory.attributes and (not is_short or clauses[-1].is_question):
            is_whole_turn = len(clauses) == turn_clause_count
            mentions = turn.get_mentions() if is_whole_turn else chain(*turn.get_clause_mentions(clauses))
            concepts = list(dict.fromkeys([mention.concept for mention in mentions]))
        if is_short and not concepts:
            return []
        memory.add_question(text, concepts)
        closed_clauses = [clause for clause in clauses if _OPEN_QUESTION_WORDS.isdisjoint(clause.word_set)]
        if not any(clause.words[0] == "or" and len(clause.words) > 3 for clause in clauses):
            memory.unconfirmed += self._link_clauses(memory, turn, closed_clauses, is_clinician=True)
            del memory.unconfirmed[: -4 * MAX_ATTRIBUTE_COUNT]
        # A clinician's summary that has a finding needs no confirmation.
        if turn.reported and not any(clause.is_question for clause in clauses):
            return [link for link in memory.unconfirmed if link[0] in turn.reported]
        return []

    def _read_patient_clauses(
        self, memory: AttributeMemory, turn: TurnContext, clauses: list[Clause]
    ) -> list[Link]:
        memory.is_question_answered = True
        links: list[Link] = []
        if memory.unconfirmed and (status := next(filter(None, map(get_answer_status, clauses)), None)):
            links += memory.unconfirmed if status == "present" else []
            memory.unconfirmed = []
        for concept in filter(is_measurable, turn.reported or memory.topics):
            links += [
                (concept, create_attribute(turn.index, turn.text, clause, span))
                for clause in clauses
                for span in find_measurements(clause.text, concept)
            ]
        return links + self._link_clauses(memory, turn, clauses, is_clinician=False)

    def _link_clauses(
        self, memory: AttributeMemory, turn: TurnContext, clauses: list[Clause], is_clinician: bool
    ) -> list[Link]:
        links: list[Link] = []
        utterance = None
        for index, clause in enumerate(clauses if memory.attributes else ()):
            if ATTRIBUTE_FINDER.keywords.isdisjoint(clause.word_set):
                continue
            is_answer = not is_clinician and not ATTRIBUTE_FINDER.answer_keywords.isdisjoint(clause.word_set)
            spans = ATTRIBUTE_FINDER.find(clause, get_question_cues(memory.question) if is_answer else ())
            for span in sorted(spans, key=attrgetter("start")):
                if utterance is None:
                    mentions, cues = turn.get_clause_mentions(clauses), get_question_cues(memory.question)
                    utterance = Utterance(clauses, mentions, is_clinician, turn.reported, turn.index, cues)
                context = SpanContext(memory, utterance, index, span)
                if context.is_excluded() or not (candidates := context.list_candidates(turn.denials)):
                    continue
                if concepts := self.select_concepts(context, span, candidates):
                    attribute = create_attribute(turn.index, turn.text, clause, span)
                    links += [(concept, attribute) for concept in concepts]
        return links


def _group_clauses(spoken_clauses: Sequence[tuple[Clause, bool]]) -> list[tuple[list[Clause], bool]]:
    """Return each run of one role's clauses. Its length is bounded, so that the cost of a turn is linear."""
    groups: list[tuple[list[Clause], bool]] = []
    for clause, is_clinician in spoken_clauses:
        if groups and groups[-1][1] == is_clinician and len(groups[-1][0]) < _MAX_UTTERANCE_CLAUSE_COUNT:
            groups[-1][0].append(clause)
        else:
            groups.append(([clause], is_clinician))
    return groups
