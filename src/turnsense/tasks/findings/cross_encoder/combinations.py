"""Match symptoms that are named by a feature and a site, such as "my calf has been really swollen".

A match is only a candidate, like a matched synonym. The network decides whether it is a finding.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import NamedTuple

from turnsense.concepts import Concept
from turnsense.text.phrase_matcher import PhraseMatcher, find_words

Match = tuple[int, int, int]  # start, end and concept index
_MAX_DISTANCE = 4  # in words that are neither links nor terms
_MAX_GAP_LENGTH = 80  # characters
_BOUNDARY = re.compile(r"[.?!;]|\b(?:but|because|although)\b", re.IGNORECASE)
_OTHER_MEANING = re.compile(
    r"blood\s+(?:pressure|test|work|sugar|thinner|count|clot|vessel|flow|draw)|pain\s+(?:med|killer|relie)"
    r"|hand\s+side|(?<=gall\s)bladder|(?<=blood\s)pressure",
    re.IGNORECASE,
)


class Term(NamedTuple):
    start: int
    end: int
    name: str  # of a site or a feature
    is_site: bool
    is_free: bool  # no match of its own sentence uses it


class CombinationMatcher:
    """Combinations whose symptom is not among `concepts` are ignored."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        data = tomllib.loads((files(__package__) / "combinations.toml").read_text("utf-8"))
        indices = {concept.name.casefold(): index for index, concept in enumerate(concepts)}
        features = data["features"]
        self._concepts = {
            (feature, site): indices[name]
            for feature, table in features.items()
            for site, name in table["concepts"].items()
            if name in indices
        }
        self._turn_counts = {name: table.get("turn_count", 0) for name, table in features.items()}
        lists = [(terms, (name, True)) for name, terms in data["sites"].items()]
        lists += [(table["terms"], (name, False)) for name, table in features.items()]
        phrases = [(term, label) for terms, label in lists for term in terms.split("; ")]
        self._matcher = PhraseMatcher(phrases, plurals=True)
        self._links = {word[0] for word in find_words(data["links"]["terms"])}
        self._links |= {term + suffix for term, _ in phrases for suffix in ("", "s")}

    def find_combinations(self, text: str, matches: Sequence[Match]) -> tuple[list[Match], list[Term]]:
        """Return the combinations in `text` that add to the synonyms' `matches`, and all its terms."""
        terms = [
            Term(start, end, *label, not any(first < end and start < stop for first, stop, _ in matches))
            for start, end, label in self._matcher.find(text)
            if not _OTHER_MEANING.match(text, start)
        ]
        added: dict[int, Match] = {}  # by term index; a token has room for one concept
        paired = set()
        for _, feature_index, site_index, concept in sorted(self._find_pairs(text, terms)):
            feature, site = terms[feature_index], terms[site_index]
            start, end = min(feature.start, site.start), max(feature.end, site.end)
            paired |= {feature_index, site_index}
            known = [*matches, *added.values()]
            if any(first < end and start < stop and other == concept for first, stop, other in known):
                continue
            for index in (site_index, feature_index):
                if terms[index].is_free and index not in added:
                    added[index] = terms[index].start, terms[index].end, concept
                    break
        terms = [
            term._replace(is_free=False) if index in paired else term for index, term in enumerate(terms)
        ]
        return list(added.values()), terms

    def resolve_free_terms(self, turn_terms: Sequence[Sequence[Term]], index: int) -> list[Match]:
        """Return matches for the free terms of the turn at `index`, from the terms before them.

        A feature takes the latest site ("Any blood?" after a cough), and a site the feature of the turn
        before it ("My left knee." after "Where is the pain?").
        """
        matches = []
        for position, term in enumerate(turn_terms[index]):
            if not term.is_free:
                continue
            if term.is_site:
                others = [one for one in turn_terms[index - 1] if one.is_free] if index else []
                keys = [(one.name, term.name) for one in others if self._turn_counts.get(one.name)]
            else:
                turn_count = self._turn_counts[term.name]
                earlier = turn_terms[max(index + 1 - turn_count, 0) : index]
                others = [one for terms in (*earlier, turn_terms[index][:position]) for one in terms]
                keys = [(term.name, one.name) for one in others if turn_count]
            if concepts := [self._concepts[key] for key in keys if key in self._concepts]:
                matches.append((term.start, term.end, concepts[-1]))
        return matches

    def _find_pairs(self, text: str, terms: Sequence[Term]) -> Iterator[tuple[int, int, int, int]]:
        """Yield the gap length, feature index, site index and concept of each pair that is near enough."""
        for first_index, first in enumerate(terms):
            for second_index in range(first_index + 1, len(terms)):
                second = terms[second_index]
                if second.start - first.end > _MAX_GAP_LENGTH:
                    break
                indices = (second_index, first_index) if first.is_site else (first_index, second_index)
                concept = self._concepts.get((terms[indices[0]].name, terms[indices[1]].name))
                gap = text[first.end : second.start]
                if concept is None or _BOUNDARY.search(gap):
                    continue
                distance = sum(word[0].casefold() not in self._links for word in find_words(gap))
                if distance <= (_MAX_DISTANCE if terms[indices[0]].is_free else 0):
                    yield len(gap), *indices, concept
