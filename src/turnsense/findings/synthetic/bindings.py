"""Bind the variables of a scene template to concepts. `data/scenes.toml` lists the variables."""

import tomllib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from random import Random

from turnsense.concepts import Concept
from turnsense.dialogue import Finding, Status
from turnsense.findings.vocabulary import LexicalEntry, get_lexical_entry


class TemplateBindingError(Exception):
    """A template needs a concept or a form that is unavailable. The caller tries another template."""


class ConceptCatalogue:
    """The concepts that consultations can be about, and which of them occur together."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        self.entries_by_name = {concept.name: get_lexical_entry(concept) for concept in concepts}
        self.entries = list(self.entries_by_name.values())
        data = tomllib.loads((files("turnsense.findings") / "data" / "cooccurrence.toml").read_text("utf-8"))
        self.complaints = self._parse_names(data["complaints"])
        self.groups = [self._parse_names(group) for group in data["together"]]
        self.entries_by_form = {
            form: [entry for entry in self.entries if form in entry.forms]
            for form in ("topic", "well", "part")
        }

    def get_cooccurring_entries(self, first: LexicalEntry) -> list[LexicalEntry]:
        return [entry for group in self.groups if first in group for entry in group]

    def get_same_system_entries(self, first: LexicalEntry) -> list[LexicalEntry]:
        return [entry for entry in self.entries if entry.concept.system == first.concept.system]

    def _parse_names(self, names: str) -> list[LexicalEntry]:
        return [self.entries_by_name[name] for name in names.split(", ") if name in self.entries_by_name]


class ConceptBindings:
    """One consultation's state: the status of each concept so far, and the current scene's variables."""

    def __init__(self, catalogue: ConceptCatalogue, random: Random) -> None:
        self.catalogue = catalogue
        self.random = random
        self._statuses: dict[str, Status] = {}
        self._variables: dict[str, LexicalEntry] = {}

    def clear_variables(self) -> None:
        self._variables = {}

    def record_findings(self, findings: Iterable[Finding]) -> None:
        self._statuses.update((finding.concept, finding.status) for finding in findings)

    def bind_variable(self, variable: str, name: str) -> None:
        if name not in self.catalogue.entries_by_name or name in self._statuses:
            raise TemplateBindingError
        self._variables[variable] = self.catalogue.entries_by_name[name]

    def __getitem__(self, variable: str) -> LexicalEntry:
        """`variable` is one letter, or a concept's name."""
        if variable not in self._variables:
            if len(variable) > 1:
                self.bind_variable(variable, variable)
            else:
                self._variables[variable] = self._select_entry(variable)
        return self._variables[variable]

    def _select_entry(self, variable: str) -> LexicalEntry:
        catalogue, draw = self.catalogue, self.random.random()
        if variable in "KJN":
            required_status = "absent" if variable == "N" else "present"
            names = [name for name, status in self._statuses.items() if status == required_status]
            if not (known := self._remove_bound([catalogue.entries_by_name[name] for name in names])):
                raise TemplateBindingError
            return known[0] if variable == "K" and draw < 0.6 else self.random.choice(known)
        if variable in "QS":
            pains = catalogue.entries_by_form["part"]
            if present := [entry for entry in pains if self._statuses.get(entry.concept.name) == "present"]:
                return self.random.choice(present)
            if variable == "Q":
                raise TemplateBindingError
        if variable in "BCE":
            cooccurring = catalogue.get_cooccurring_entries(self["A"]) if draw < 0.75 else []
            same_system = catalogue.get_same_system_entries(self["A"]) if draw < 0.9 else []
            return self._sample_entry(cooccurring, same_system, catalogue.entries)
        if variable == "U":
            topics = [
                entry for entry in catalogue.get_cooccurring_entries(self["T"]) if "topic" in entry.forms
            ]
            return self._sample_entry(topics if draw < 0.7 else [], catalogue.entries_by_form["topic"])
        if variable == "M" and draw < 0.6 and (complaints := self._remove_bound(catalogue.complaints)):
            return self.random.choice(complaints)
        form = "part" if variable in "RSVZ" else {"T": "topic", "W": "well"}.get(variable)
        return self._sample_entry(catalogue.entries_by_form[form] if form else catalogue.entries)

    def _sample_entry(self, *pools: Sequence[LexicalEntry]) -> LexicalEntry:
        """Sample a concept with no status yet from the first pool that has one, or else any from the last."""
        for pool in pools:
            candidates = self._remove_bound(pool)
            if candidates := [entry for entry in candidates if entry.concept.name not in self._statuses]:
                break
        else:
            if not (candidates := self._remove_bound(pools[-1])):
                raise TemplateBindingError
        return self.random.choices(candidates, [entry.weight for entry in candidates])[0]

    def _remove_bound(self, pool: Sequence[LexicalEntry]) -> list[LexicalEntry]:
        bound = set(self._variables.values())
        return [entry for entry in pool if entry not in bound]
