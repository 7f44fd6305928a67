"""The features from which a linear classifier decides whether a span is an attribute of a concept.

`scripts/train_attribute_linker.py` fits the weights. Rerun it after any change to this file or to the spans.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from turnsense.tasks.attributes.mentions import (
    Mention,
    get_body_parts,
    get_word_distance,
    is_applicable,
    is_body_part_of,
)
from turnsense.tasks.attributes.spans import AttributeSpan
from turnsense.tasks.attributes.topics import PAIN_WORDS, AttributeMemory
from turnsense.text.clauses import Clause, create_word_set

_WORD_CLASSES = {
    "pain": PAIN_WORDS,
    "relief": create_word_set("better help helps helped relieves eases away fine settles okay less gone"),
    "worse": create_word_set("worse worst worsens especially mostly mainly triggers aggravates"),
    "change": create_word_set("gotten getting became become"),
    "start": create_word_set("start started starts began noticed notice came happened happening ongoing"),
    "earlier": create_word_set("similar used kid child younger before years past"),
    "negation": create_word_set("not no never nothing"),
    "treatment": create_word_set("take took taken taking tried using doctor hospital medication"),
    "pronoun": create_word_set("it this that they these"),
    "other person": create_word_set("son daughter wife husband mum mom dad friend brother sister we"),
    "perception": create_word_set("feel feels felt feeling having"),
}
_CLASSES_BY_WORD = {word: name for name, words in _WORD_CLASSES.items() for word in words}
_CLASSIFIED_WORDS = frozenset(_CLASSES_BY_WORD)
_NEGATION = re.compile(r"\b(?:not|never|no|nothing) (?:\w+ ){0,3}$")
# A subject with a verb that is no perception of a symptom, as in "I changed jobs a month ago".
_OTHER_EVENT = re.compile(
    r"\b(?:i|we|he|she|they) (?!(?:\w+ ){0,3}(?:think|guess|say|suppose|mean|feel|felt|feeling|notice|noticed"
    r"|rate|give|started|noticing|(?:had|get|have|having|getting|got) (?:it|this|them|these|that))\b)"
)
_COURSE_CHANGE = re.compile(
    r"\b(?:got|gotten|getting|get|became|become|been|is|was) (?:\w+ ){0,3}(?:worse|better|bad)\b"
)
# An earlier illness, or the definition of a rating scale.
_EARLIER_ILLNESS = re.compile(
    r"\b(?:similar|used to|as a (?:kid|child)|last time|once before|(?:10|ten|one|zero|\d) being)\b"
)
_RELIEF = re.compile(r"\b(?:better|helps?|helped|reliev\w+|eases?|go(?:es)? away|went away|fine|settles?)\b")
_RELIEVED_MAIN_CLAUSE = re.compile(
    r"(?:then )?(?:i|it) (?:do(?:es)? not|(?:\w+ ){0,2}(?:fine|okay|better|helps|eases|goes away))\b"
)
_TRIGGER_WORDS = PAIN_WORDS | create_word_set(
    "worse triggers brings sets aggravates causes difficulty trouble hard tough struggle"
)
# The adjectives that a degree can modify, by a part of the name of the concepts that they describe.
_SYMPTOM_ADJECTIVES = {
    "fatigue": "tired|drained|exhausted",
    "fever": "hot|warm|feverish",
    "chills|fever": "cold|chilly",
    "sweat": "sweaty",
    "itch": "itchy",
    "dizz": "dizzy|lightheaded",
    "nausea|malaise": "sick|nauseous",
    "stiff": "stiff",
    "numb": "numb",
    "swell|swollen": "swollen",
    "weak": "weak",
    "hoarse": "hoarse",
    "wheez": "wheezy",
    "breath": "breathless|short|winded",
    "pain|ache|sore": "sore|tight|uncomfortable|hurts|hurting|painful",
}
_SYMPTOM_ADJECTIVE = re.compile(rf" (?:{'|'.join(f'({words})' for words in _SYMPTOM_ADJECTIVES.values())})\b")
_OTHER_MODIFIED_WORD = re.compile(
    r" (?:more|less|worse|better|longer|of time|much|while|ago|concerned|worried|embarrass\w+|scared|weird"
    r"|odd"
    r"|soon|sure|good|well|constant|dry|dull|sharp|clear|hard|difficult|often|long|annoying|regular|watery"
    r"|heavy)\b"
)
_LIST_GAP = re.compile(r" (?:(?:and|as well as|also|an?|some|this|like) )*")
_DISTANCE_BUCKETS = ("0", "1", "2-3", "2-3", "4-7", "4-7", "4-7", "4-7", "8+")
_STEM_LENGTH = 4
_MAX_CANDIDATE_COUNT = 8  # concepts for one span
_CONTEXT_CLAUSE_COUNT = 3  # on each side of a span, whose mentions are its candidates


class Utterance(NamedTuple):
    """One speaker's consecutive clauses in a turn. `mentions` has a list for each, with offsets in it."""

    clauses: Sequence[Clause]
    mentions: list[list[Mention]]
    is_clinician: bool
    reported: Collection[str]  # the concepts of the turn's findings that are not absent
    turn_index: int
    cues: tuple[str, ...]  # of the question that it answers or, for a clinician, asks


class SpanContext:
    """The span at `span` of the clause at `index` of `utterance`, and the mentions around it."""

    def __init__(
        self, memory: AttributeMemory, utterance: Utterance, index: int, span: AttributeSpan
    ) -> None:
        self._memory, self._utterance, self._index, self._span = memory, utterance, index, span
        self.clause = clause = utterance.clauses[index]
        self._mentions = sorted(
            (get_word_distance(clause, span, mention), mention) for mention in utterance.mentions[index]
        )
        self._main_text = clause.text
        self._outer_word_count = len(clause.words) - clause.text.count(" ", span.start, span.end) - 1
        if self._is_fronted():
            self._main_text = utterance.clauses[index + 1].text
            self._mentions = [
                (1 + self._main_text.count(" ", 0, mention.start) // 2, mention._replace(start=span.end))
                for mention in utterance.mentions[index + 1]
            ]
        self._adjective = None
        if span.type == "severity":
            adjective_end = f"{clause.text}  ".find(" ", span.end + 1) if span.kind == "degree" else span.end
            self._adjective = _SYMPTOM_ADJECTIVE.search(clause.text, span.start, adjective_end)
        self._previous = self._find_neighbours(range(index - 1, -1, -1))
        self._next = self._find_neighbours(range(index + 1, len(utterance.clauses)))
        self._has_pain_word = not PAIN_WORDS.isdisjoint(clause.word_set)
        is_spatial = span.type in ("site", "side")
        self._body_parts = (
            get_body_parts(clause.text[span.start : span.end + 10 * (span.type == "side")])
            if is_spatial
            else []
        )
        # The nearest source of a concept, with which each weaker source is crossed.
        self._source = (
            "clause"
            if self._mentions
            else "turn"
            if self._previous[1]
            else "question"
            if memory.question_concepts
            else "none"
        )

    def is_excluded(self) -> bool:
        """Return whether the span is negated, or is about relief, a change, another event or no symptom."""
        clause, span, cues = self.clause, self._span, self._utterance.cues
        text, is_requested = clause.text, span.type in cues
        if _EARLIER_ILLNESS.search(text):
            return True
        if span.type in ("onset", "duration") and span.kind != "manner":
            if (_COURSE_CHANGE.search(self._main_text) or "fine" in clause.word_set) and not self._mentions:
                return True
            is_other_event = _OTHER_EVENT.search(text, 0, span.start) and not self._mentions
            is_beside_mention = any(
                mentions and other.sentence_index == clause.sentence_index
                for other, mentions in zip(self._utterance.clauses, self._utterance.mentions, strict=True)
            )
            return bool(is_other_event and not is_requested and not is_beside_mention)
        if _NEGATION.search(text, max(span.start - 40, 0), span.start):
            return True
        if span.type == "condition":
            if (
                span.kind == "bare activity"
                and not is_requested
                and clause.word_set.isdisjoint(_TRIGGER_WORDS)
            ):
                return True
            next_texts = [item.text for item in self._utterance.clauses[self._index + 1 : self._index + 2]]
            is_relief = _RELIEF.search(text) or ("relief" in cues and not is_requested)
            return bool(
                (is_relief and "worse" not in text) or any(map(_RELIEVED_MAIN_CLAUSE.match, next_texts))
            )
        if span.kind not in ("degree", "intensifier"):
            return False
        if self._adjective:
            return False
        distance = self._mentions[0][0] if self._mentions else None
        if span.kind == "intensifier":
            return distance != 0 or bool(_OTHER_MODIFIED_WORD.search(text, span.start, span.end))
        return bool(_OTHER_MODIFIED_WORD.match(text, span.end))

    def get_span_features(self) -> list[str]:
        """Return the features that say whether the span describes any symptom."""
        clause, span, utterance = self.clause, self._span, self._utterance
        prefix = clause.text[: span.start]
        words_before, words_after = prefix.split(), clause.text[span.end :].split()
        features = [
            "bias",
            f"kind {span.kind}",
            f"source {self._source}",
            f"kind {span.kind}, source {self._source}",
            f"first word {clause.words[len(words_before)]}",
            f"previous word {words_before[-1] if words_before else ''}",
            f"next word {words_after[0] if words_after else ''}",
            f"word count {min(self._outer_word_count, 6) // 3}",
            *(f"question cue {cue}" for cue in utterance.cues),
            *(f"clause has {name}" for name in _get_word_classes(clause)),
        ]
        for offset, name in ((-1, "previous"), (1, "next")):
            if 0 <= self._index + offset < len(utterance.clauses):
                neighbour = utterance.clauses[self._index + offset]
                features += [f"{name} clause has {item}" for item in _get_word_classes(neighbour)]
        flags = {
            "requested": span.type in utterance.cues,
            f"requested {span.kind}": span.type in utterance.cues,
            "clinician": utterance.is_clinician,
            "is question": clause.is_question,
            "other event": not self._mentions and _OTHER_EVENT.search(prefix),
            "course change": _COURSE_CHANGE.search(self._main_text),
            "symptom adjective": self._adjective,
            "no finding": not utterance.reported and not utterance.is_clinician,
        }
        return features + [name for name, value in flags.items() if value]

    def get_link_features(self, concept: str) -> list[str]:
        """Return the features that say whether the span describes `concept` and not another."""
        memory, utterance, span, source = self._memory, self._utterance, self._span, self._source
        features = []
        for rank, (distance, mention) in enumerate(self._mentions):
            if mention.concept == concept:
                side = "inside" if span.start < mention.start < span.end else mention.start < span.start
                bucket = _DISTANCE_BUCKETS[min(distance, len(_DISTANCE_BUCKETS) - 1)]
                features += ["in clause", f"rank {min(rank, 2)}", f"distance {bucket}", f"before {side}"]
                features.append(f"kind {span.kind}, distance {bucket}")
                break
        else:
            if self._mentions:
                features.append("other in clause")
            if concept[:_STEM_LENGTH] in self.clause.text:
                features.append("stem in clause")
        for name, (relation, concepts) in (("previous", self._previous), ("next", self._next)):
            if concept in concepts:
                features += [f"{name} {relation}", f"{name} {relation}, source {source}"]
        if concept in utterance.reported:
            if not any(item.concept == concept for items in utterance.mentions for item in items):
                features.append(f"reported but not named, source {source}")
            features += [f"reported, source {source}", f"reported with {min(len(utterance.reported), 3)}"]
        if concept in memory.question_concepts:
            features += ["in question", f"in question, source {source}"]
        elif memory.question_concepts:
            features.append(f"other in question, source {source}")
        if concept in memory.topics:
            features += [f"topic, source {source}", f"topic of age {min(memory.topic_age, 6) // 2}"]
            if concept == memory.topics[0]:
                features.append("first topic")
        if concept in memory.main_topics:
            features += [
                f"main topic, source {source}",
                f"main topic rank {memory.main_topics.index(concept)}",
            ]
            if span.type in utterance.cues:
                features.append("main topic, requested")
        is_pain = "pain" in concept or "ache" in concept
        if self._has_pain_word:
            features.append(f"pain in clause, is pain {is_pain}")
        if "pain" in utterance.cues:
            features.append(f"pain in question, is pain {is_pain}")
        age = utterance.turn_index - memory.first_turns.get(concept, utterance.turn_index)
        features.append(f"concept age {min(age.bit_length(), 5)}")
        features += [f"is pain {is_pain}", f"concept count {min(len(memory.attributes), 4)}"]
        return features

    def list_candidates(self, denied_concepts: Collection[str]) -> list[str]:
        """Return the concepts that the span can describe. "Down my leg" is about leg pain, if it is one."""
        memory, utterance, index = self._memory, self._utterance, self._index
        nearby = utterance.mentions[max(index - _CONTEXT_CLAUSE_COUNT, 0) : index + _CONTEXT_CLAUSE_COUNT]
        nearby_concepts = [item.concept for items in (utterance.mentions[index], *nearby) for item in items]
        # A question can name a concept that its answer is yet to report.
        asked = memory.question_concepts if utterance.is_clinician else ()
        concepts = [
            concept
            for concept in dict.fromkeys(
                [*nearby_concepts, *utterance.reported, *memory.topics, *memory.main_topics]
            )
            if (concept in memory.attributes or concept in asked) and concept not in denied_concepts
        ][:_MAX_CANDIDATE_COUNT]
        if self._adjective:
            pattern = list(_SYMPTOM_ADJECTIVES)[(self._adjective.lastindex or 1) - 1]
            named = [
                item.concept for _, item in self._mentions if item.start < self._adjective.end() <= item.end
            ]
            concepts = [item for item in concepts if re.search(pattern, item) or item in named]
        if self._body_parts:
            same_part = [item for item in concepts if is_body_part_of(self._body_parts[-1], item)]
            named = [mention.concept for _, mention in self._mentions]
            concepts = (
                [item for item in concepts if item in same_part or item in named] if same_part else concepts
            )
            if any(not is_applicable(item, self._span, self.clause.text) for item in same_part):
                concepts = [item for item in concepts if "pain" not in item]
        return [item for item in concepts if is_applicable(item, self._span, self.clause.text)]

    def get_coordinated_concepts(self, concept: str) -> list[str]:
        """Return the concepts in the same list as `concept` in the clause, as in "a fever and a cough"."""
        groups: list[list[Mention]] = []
        for mention in self._utterance.mentions[self._index]:
            if groups and _LIST_GAP.fullmatch(self.clause.text, groups[-1][-1].end, mention.start):
                groups[-1].append(mention)
            else:
                groups.append([mention])
        return [
            item.concept
            for group in groups
            if any(item.concept == concept for item in group)
            for item in group
        ]

    def _is_fronted(self) -> bool:
        """Return whether the span is an adverbial before the next clause, as in "Since Monday, I've ..."."""
        clauses, index = self._utterance.clauses, self._index
        return (
            not self._mentions
            and self._span.type in ("onset", "duration", "condition")
            and self._span.end == len(self.clause.text)
            and index + 1 < len(clauses)
            and clauses[index + 1].sentence_index == self.clause.sentence_index
            and clauses[index + 1].words[0] in ("i", "he", "she", "it", "my")
            and self.clause.word_set.isdisjoint(("is", "was", "started", "been", "had"))
        )

    def _find_neighbours(self, indices: range) -> tuple[str, list[str]]:
        """Return how far the first of the clauses at `indices` that has mentions is, and its concepts."""
        for index in indices:
            if mentions := self._utterance.mentions[index]:
                is_same_sentence = self._utterance.clauses[index].sentence_index == self.clause.sentence_index
                distance = "adjacent" if index == indices[0] else "distant"
                return f"{distance}, same sentence {is_same_sentence}", [item.concept for item in mentions]
        return "", []


def _get_word_classes(clause: Clause) -> list[str]:
    return sorted({_CLASSES_BY_WORD[word] for word in clause.word_set & _CLASSIFIED_WORDS})
