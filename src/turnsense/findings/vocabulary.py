"""The bundled symptoms, and the grammatical forms in which people name them."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from turnsense.concepts import Concept
from turnsense.findings.alternatives import list_expansions

SYNONYM_FORMS = ("noun", "adj", "doing", "done", "topic", "hints")
SENTENCE_FORMS = ("says", "denies", "asks", "well")
FORMS = (*SYNONYM_FORMS, *SENTENCE_FORMS, "part")
_PAIN_PATTERNS = ("pain in my {}", "{} (pain|hurts|is sore|is killing me)")
_ARTICLE = re.compile(r"^(an?|the) ")
# Alone, these usually mean something else. The templates use them, but they are not synonyms.
_AMBIGUOUS_WORD = re.compile(
    "beat|bladder|blue|breathing|bump|cycle|dragging|eating|energy|faint|fit|focus|foggy|gas|hot|ill|lousy|mass"
    "|miserable|poorly|rough|rubbish|runs|scratching|sensation|sight|skin|sleeping|stools|strength|urine|voice"
    "|walking|weight|wiped"
)


@dataclass(frozen=True, eq=False)
class LexicalEntry:
    """A concept's surface forms. `data/symptoms.toml` explains the forms, `weight` and `thread`."""

    concept: Concept
    forms: Mapping[str, tuple[str, ...]]
    user_nouns: tuple[str, ...] = ()  # plain text, never expanded as a template
    weight: float = 1
    thread: str | None = None


def symptoms() -> list[Concept]:
    """Return the bundled English symptoms, by body system, with their lay terms as synonyms."""
    return [entry.concept for entry in _load_entries().values()]


def get_lexical_entry(concept: Concept) -> LexicalEntry:
    """Return the bundled forms of the symptom with this name, if any, and other synonyms as noun phrases."""
    terms = (concept.name, *concept.synonyms)
    bundled = _load_entries().get(concept.name.casefold())
    if bundled is None:
        # A user who lists a concept expects it to occur, so it is not weighted as rare.
        return LexicalEntry(concept, {}, terms, weight=4)
    bundled_terms = {term.casefold() for term in (bundled.concept.name, *bundled.concept.synonyms)}
    user_nouns = tuple(term for term in terms if term.casefold() not in bundled_terms)
    return LexicalEntry(concept, bundled.forms, user_nouns, bundled.weight, bundled.thread)


def strip_article(noun: str) -> str:
    return _ARTICLE.sub("", noun)


def _iterate_synonyms(forms: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    templates = [template for form in SYNONYM_FORMS for template in forms.get(form, ())]
    templates += [pattern.format(part) for part in forms.get("part", ()) for pattern in _PAIN_PATTERNS]
    texts = (strip_article(text) for template in templates for text in list_expansions(template))
    return (text for text in texts if not _AMBIGUOUS_WORD.fullmatch(text))


@cache
def _load_entries() -> dict[str, LexicalEntry]:
    systems = tomllib.loads((files("turnsense.findings") / "data" / "symptoms.toml").read_text("utf-8"))
    entries = {}
    for system, tables in systems.items():
        for name, table in tables.items():
            forms = {form: tuple(table[form].split("; ")) for form in FORMS if form in table}
            synonyms = dict.fromkeys(_iterate_synonyms(forms))
            concept = Concept(name, tuple(text for text in synonyms if text != name), system)
            entries[name] = LexicalEntry(concept, forms, (), table.get("weight", 1), table.get("thread"))
    return entries
