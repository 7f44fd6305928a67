"""Expand a template into the parts of a scene. `data/scenes.toml` explains the notation."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from random import Random

from turnsense.dialogue import Status
from turnsense.findings.alternatives import sample_expansion
from turnsense.findings.synthetic.bindings import ConceptBindings, TemplateBindingError
from turnsense.findings.synthetic.renderer import Label, Phrase, ScenePart, Speaker
from turnsense.findings.vocabulary import FORMS, SENTENCE_FORMS, strip_article

_RULE_FILES = (
    "scenes", "phrases", "threads", "everyday", "near_misses", "lists", "digressions", "status", "recaps",
    "carers", "exchanges", "ellipses",
)  # fmt: skip
_MARKUP = re.compile(r"(\b[DP]:|\{[^}]*\}|\[[^\]]*\])")
_WEIGHTED_LINE = re.compile(r"(?:(\d+)\* )?(.*)")
_SPEAKERS = {"D:": "doctor", "P:": "patient"}
_STATUSES: dict[str, Status] = {"+": "present", "-": "absent", "?": "uncertain"}
_BASE_FORMS = {"any": "noun", "the": "noun", "theirs": "noun", "they_do": "doing", "they_feel": "adj"}
_IMPERSONAL_WORDS = {"my": "the", "I": "they", "myself": "themselves"}
_MAX_ATTEMPT_COUNT = 16


@cache
def load_rules() -> dict[str, list[str]]:
    """Return each rule's lines, with a line repeated as often as its weight says."""
    rules: dict[str, list[str]] = {}
    for name in _RULE_FILES:
        text = (files("turnsense.findings") / "data" / f"{name}.toml").read_text(encoding="utf-8")
        for rule, lines in tomllib.loads(text).items():
            for weight, line in (_WEIGHTED_LINE.findall(line)[0] for line in lines.strip().splitlines()):
                rules.setdefault(rule, []).extend([line] * int(weight or 1))
    return rules


def sample_rule(rule: str, random: Random) -> str:
    return sample_expansion(random.choice(load_rules()[rule]), random)


def expand_template(rule: str, bindings: ConceptBindings) -> list[ScenePart]:
    """Return one scene of `rule`, or an empty list if `bindings` allow none."""
    for _ in range(_MAX_ATTEMPT_COUNT):
        bindings.clear_variables()
        try:
            return _expand_line(sample_rule(rule, bindings.random), "A", bindings)
        except TemplateBindingError:
            continue
    return []


def add_digressions(parts: list[ScenePart], bindings: ConceptBindings) -> list[ScenePart]:
    """Return the scene with unrelated sentences before the first turn's text and around the last turn's."""
    random = bindings.random
    starts = [index for index, part in enumerate(parts) if isinstance(part, Speaker)]
    if not starts or parts[0] != Speaker("doctor") or parts[starts[-1]] != Speaker("patient"):
        return parts

    def sample_filler(rule: str, *counts: int) -> list[ScenePart]:
        return [part for _ in range(random.choice(counts)) for part in _expand_rule(rule, "A", bindings)]

    question, answer = parts[1 : starts[-1] + 1], parts[starts[-1] + 1 :]
    # A bare yes or no must follow its question, but an answer that names its concept can come later.
    names_concept = any(isinstance(part, Phrase) and part.concept for part in answer)
    prefix = sample_filler("digression", 0, 1, 1, 2) if names_concept else []
    suffix = sample_filler("digression", 0, 1, 2) if prefix else sample_filler("digression", 1, 2, 3)
    return [parts[0], *sample_filler("preamble", 0, 1, 2), *question, *prefix, *answer, Phrase("."), *suffix]


def _expand_line(line: str, variable: str, bindings: ConceptBindings) -> list[ScenePart]:
    parts: list[ScenePart] = []
    for item in filter(None, _MARKUP.split(line)):
        content = item[1:-1]
        if item in _SPEAKERS:
            parts.append(Speaker(_SPEAKERS[item]))
        elif item[0] == "[":
            named_variable, _, text = content.rpartition(":")
            parts.append(Phrase(text, bindings[named_variable or variable].concept.name))
        elif item[0] != "{":
            parts.append(Phrase(item))
        elif content[0] in _STATUSES:
            parts.append(Label(bindings[content[1:] or variable].concept.name, _STATUSES[content[0]]))
        elif "=" in content:
            bindings.bind_variable(*content.split("="))
        else:
            name, _, other_variable = content.partition(" ")
            expand = _expand_form if name in FORMS or name in _BASE_FORMS else _expand_rule
            parts += expand(name, other_variable or variable, bindings)
    return parts


def _expand_rule(rule: str, variable: str, bindings: ConceptBindings) -> list[ScenePart]:
    if rule == "thread":
        rule, variable = f"thread_{bindings[variable].thread or 'any'}", "A"
    for _ in range(_MAX_ATTEMPT_COUNT):
        try:
            return _expand_line(sample_rule(rule, bindings.random), variable, bindings)
        except TemplateBindingError:
            continue
    raise TemplateBindingError


def _expand_form(name: str, variable: str, bindings: ConceptBindings) -> list[ScenePart]:
    form = _BASE_FORMS.get(name, name)
    text, is_user_text = _sample_surface_form(form, variable, bindings)
    if name.startswith("the") and name != "the":
        text = " ".join(_IMPERSONAL_WORDS.get(word, word) for word in text.split())
    if form in SENTENCE_FORMS:
        prefix, text, suffix = re.split(r"[\[\]]", text)
    else:
        noun = text if is_user_text else strip_article(text)
        prefix = {"any": "", "the": "the "}.get(name, text.removesuffix(noun))
        text, suffix = noun, ""
    concept = bindings[variable].concept.name
    return [Phrase(prefix, None, True), Phrase(text, concept, True), Phrase(suffix, None, True)]


def _sample_surface_form(form: str, variable: str, bindings: ConceptBindings) -> tuple[str, bool]:
    """Return a text in grammatical `form`, and whether it is one of the user's synonyms."""
    entry, random = bindings[variable], bindings.random
    templates = entry.forms.get(form, ())
    if form == "noun" and entry.user_nouns and (not templates or random.random() < 0.3):
        return random.choice(entry.user_nouns), True
    if "part" in entry.forms and f"pain_{form}" in load_rules():
        probability = 0.3 if form == "noun" else 0.6
        if not templates or random.random() < probability:
            body_part = sample_expansion(random.choice(entry.forms["part"]), random)
            return sample_rule(f"pain_{form}", random).replace("PART", body_part), False
    if not templates:
        raise TemplateBindingError
    # The most frequent forms are listed first.
    (template,) = random.choices(templates, [1 / (rank + 3) for rank in range(len(templates))])
    return sample_expansion(template, random), False
