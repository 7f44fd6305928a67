"""A conversation's review of systems and history: each item's status, and the words that show it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Attribute, Dialogue, Evidence, HistoryCategory, Status, Turn, split_name_words
from turnsense.display import to_single_line
from turnsense.findings.quotes import Quote, create_quotes
from turnsense.findings.red_flags import is_red_flag
from turnsense.tasks.attributes.decoder import AttributeDecoder, VisitMemory
from turnsense.tasks.findings.readability import get_readability_warning
from turnsense.tasks.findings.reconciliation import Vote, get_evidence, resolve_votes
from turnsense.timestamps import DATE_FIELDS, parse_timestamp

DRAFT_NOTICE = "Draft for a clinician to review. A model made it from a transcript, and it can be wrong."
OMISSION_NOTICE = (
    "What is not listed was not found in the conversation, which does not mean that it is absent."
)
NO_FINDINGS = "No findings."
OTHER_SYSTEM = "other"
MIN_CONFIDENCE = 0.7  # an item below this is listed under "Check"
RED_FLAG_SECTION, CHECK_SECTION = "Red flags", "Check"
FINDINGS_SECTION, HISTORY_SECTION = "Review of systems", "History"
HISTORY_TITLES: dict[HistoryCategory, str] = {
    "medication": "medications",
    "allergy": "allergies",
    "condition": "medical history",
    "family": "family history",
    "social": "social history",
}
_STATUS_ORDER: tuple[Status, ...] = ("present", "uncertain", "absent")


@dataclass(frozen=True)
class Statement:
    """A status and its evidence. The last of `quotes` is the turn that gives the status."""

    status: Status
    confidence: float | None
    quotes: tuple[Quote, ...]


@dataclass(frozen=True)
class Item:
    """A reconciled finding or, with a `category`, a history entry, whose `system` is that category's title.

    `conflicting` is the strongest statement that contradicts `final`.
    """

    name: str
    system: str
    code: str | None
    final: Statement
    conflicting: Statement | None = None
    attributes: tuple[Attribute, ...] = ()
    category: HistoryCategory | None = None
    attribute_locations: tuple[str, ...] = ()  # the time or turn number of each of `attributes`

    @property
    def needs_check(self) -> bool:
        confidence = self.final.confidence
        return self.conflicting is not None or (confidence is not None and confidence < MIN_CONFIDENCE)

    @property
    def section(self) -> str:
        """The title of the report's section that lists this item."""
        is_excluded = self.final.status == "absent" and self.conflicting is None
        if not self.category and not is_excluded and is_red_flag(self.name, self.attributes):
            return RED_FLAG_SECTION
        if self.needs_check:
            return CHECK_SECTION
        return HISTORY_SECTION if self.category else FINDINGS_SECTION

    def format_attributes(self) -> list[str]:
        return [
            f"{attribute.type}: {attribute.text} ({location})"
            for attribute, location in zip(self.attributes, self.attribute_locations, strict=True)
        ]

    def format_evidence(self) -> list[str]:
        lines = [str(quote) for quote in self.final.quotes]
        if self.conflicting:
            quotes = " ".join(map(str, self.conflicting.quotes))
            lines.append(f"Conflicting evidence, {self.conflicting.status}: {quotes}")
        return lines


@dataclass(frozen=True)
class Review:
    """`items` are sorted by body system and `history` by category, then present, uncertain and absent.

    `warning` says why the model could not read the transcript. `date` is the date of the conversation.
    """

    conversation: str
    items: tuple[Item, ...]
    history: tuple[Item, ...] = ()
    warning: str | None = None
    date: datetime | None = None

    @property
    def message(self) -> str | None:
        """The text that a report shows before the sections."""
        return self.warning or (None if self.items else NO_FINDINGS)

    def by_system(self) -> list[tuple[str, list[Item]]]:
        return group_by_system(self.items)

    def get_sections(self) -> dict[str, list[Item]]:
        """Return the non-empty sections in report order. Each finding and history entry is in exactly one."""
        titles = RED_FLAG_SECTION, CHECK_SECTION, FINDINGS_SECTION, HISTORY_SECTION
        sections: dict[str, list[Item]] = {title: [] for title in titles}
        for item in (*self.items, *self.history):
            sections[item.section].append(item)
        return {title: items for title, items in sections.items() if items}


def group_by_system(items: Iterable[Item]) -> list[tuple[str, list[Item]]]:
    return [(system, list(group)) for system, group in groupby(items, lambda item: item.system)]


def reviews(dialogues: Iterable[Dialogue], concepts: Iterable[Concept] = ()) -> Iterator[Review]:
    """Review each tagged or labelled dialogue. A model's `card.concepts` give the systems and codes.

    Findings are reconciled again from the turns, so that corrections to a turn's findings take effect.
    """
    concepts = list(concepts)
    concepts_by_name = {concept.name.casefold(): concept for concept in concepts}
    systems: dict[str, str] = {}  # case-folded name -> its first spelling
    for system in (*(concept.system for concept in concepts if concept.system), OTHER_SYSTEM):
        systems.setdefault(system.casefold(), to_single_line(system))
    system_indices = {system: index for index, system in enumerate(systems.values())}
    decoder = AttributeDecoder(concepts)

    for number, dialogue in enumerate(dialogues, 1):
        turns, memory = dialogue.turns, VisitMemory()
        for turn_index, turn in enumerate(turns):
            findings = turn.findings and [replace(finding) for finding in turn.findings]
            decoder.annotate_turn(turn_index, replace(turn, findings=findings), memory)
        items = []
        for key, votes in memory.reconciler.votes.items():
            finding, supporting_vote, conflicting_vote = resolve_votes(votes)
            concept = concepts_by_name.get(key, Concept(finding.concept))
            attributes = memory.get_attributes(finding) or []
            item = Item(
                to_single_line(concept.name),
                systems[(concept.system or OTHER_SYSTEM).casefold()],
                concept.code and to_single_line(concept.code),
                _create_statement(turns, supporting_vote, finding.confidence),
                _create_statement(turns, conflicting_vote, None) if conflicting_vote else None,
                tuple(
                    replace(attribute, text=to_single_line(attribute.text or "")) for attribute in attributes
                ),
                attribute_locations=tuple(
                    create_quotes(turns, [Evidence(attribute.turn)])[0].location for attribute in attributes
                ),
            )
            items.append(item)
        items.sort(key=lambda item: (system_indices[item.system], _STATUS_ORDER.index(item.final.status)))
        name = f"conversation {number}" if dialogue.id in (None, "") else str(dialogue.id)
        warning = get_readability_warning(turns, concepts)
        yield Review(
            to_single_line(name), tuple(items), _create_history_items(dialogue), warning, _get_date(dialogue)
        )


def merge_labels(labelled: Dialogue, tagged: Dialogue) -> Dialogue:
    """Return `tagged` with the findings of `labelled` on each labelled turn, and any history of it."""
    turns = []
    for labelled_turn, turn in zip(labelled.turns, tagged.turns, strict=True):
        # Labels seldom have evidence, and a quoted "No." is meaningless without its question.
        predicted_evidence = {finding.concept.casefold(): finding.evidence for finding in turn.findings or ()}
        findings = [
            replace(finding, evidence=finding.evidence or predicted_evidence.get(finding.concept.casefold()))
            for finding in labelled_turn.findings or ()
        ]
        turns.append(turn if labelled_turn.findings is None else replace(turn, findings=findings))
    history = tagged.history if labelled.history is None else labelled.history
    return replace(tagged, turns=turns, findings=None, history=history)


def _create_statement(turns: Sequence[Turn], vote: Vote, confidence: float | None) -> Statement:
    return Statement(vote.finding.status, confidence, create_quotes(turns, get_evidence(vote)))


def _create_history_items(dialogue: Dialogue) -> tuple[Item, ...]:
    entries = sorted(dialogue.history or (), key=lambda entry: _STATUS_ORDER.index(entry.status))
    return tuple(
        Item(
            to_single_line(entry.text),
            title,
            None,
            Statement(entry.status, entry.confidence, create_quotes(dialogue.turns, entry.evidence or ())),
            category=category,
        )
        for category, title in HISTORY_TITLES.items()
        for entry in entries
        if entry.category == category
    )


def _get_date(dialogue: Dialogue) -> datetime | None:
    """Return the first unambiguous date in the dialogue's `meta`, or in a column of its first turn."""
    records = dialogue.meta or {}, *(turn.extra for turn in dialogue.turns[:1])
    values = {
        "_".join(split_name_words(str(key))): value
        for record in reversed(records)
        for key, value in record.items()
    }
    dates = (parse_timestamp(str(values[name])) for name in DATE_FIELDS if values.get(name))
    return next(filter(None, dates), None)
