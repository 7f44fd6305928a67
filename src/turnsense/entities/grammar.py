"""A bottom-up chart parser for rules whose actions compute values.

A pattern is a space-separated list of elements. `<name>` is a symbol, `a|b` lists alternatives, `_` joins
the words of one alternative, and a final `?` makes an element optional. An action receives the value of
each symbol element (`None` for an omitted one), and returns `None` to reject the match.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

NUMERAL = "<numeral>"  # the symbol of any token that ends in a digit; its value is the token
MAX_TOKEN_COUNT = 32  # the longest match, which keeps parsing time linear in the text's length

Action: TypeAlias = Callable[..., Any]


class Rule(NamedTuple):
    """With no `action`, the value is that of the pattern's only symbol.

    Every entity contains a numeral or a match of a rule with `is_keyword`, so other texts are not parsed.
    """

    symbol: str
    pattern: str
    action: Action | None = None
    is_keyword: bool = False


class Edge(NamedTuple):
    """A match of `symbol` over the tokens from `start` to `end`, exclusive."""

    symbol: str
    start: int
    end: int
    value: Any
    children: tuple["Edge", ...]

    def shift(self, offset: int) -> "Edge":
        """Return a copy with `offset` added to the token indices at all depths."""
        symbol, start, end, value, children = self
        children = tuple([child.shift(offset) for child in children])
        return Edge(symbol, start + offset, end + offset, value, children)


def build_word_rules(symbol: str, values: Mapping[str, Any], *, is_keyword: bool = False) -> list[Rule]:
    """Return a rule for each pattern in `values`, which maps patterns without symbols to constants."""

    def create_action(value: Any) -> Action:
        return lambda: value

    return [Rule(symbol, pattern, create_action(value), is_keyword) for pattern, value in values.items()]


class _Node:
    """A trie node: the patterns that share a prefix."""

    __slots__ = ("completions", "symbols", "words")

    def __init__(self) -> None:
        self.words: dict[str, _Node] = {}
        self.symbols: dict[str, _Node] = {}
        # A rule's symbol, its action, and each argument's child index (-1 for an omitted element).
        self.completions: list[tuple[str, Action | None, tuple[int, ...]]] = []


class Grammar:
    """Immutable after construction, so threads may share one."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._root = _Node()
        self.keywords: set[str] = set()
        self._vocabulary: set[str] = set()
        for rule in rules:
            self._add_rule(rule)

    def _add_rule(self, rule: Rule) -> None:
        elements = rule.pattern.split()
        choices = [
            element.removesuffix("?").split("|") + ([""] if element.endswith("?") else [])
            for element in elements
        ]
        self._vocabulary.update(*(choice.split("_") for alternatives in choices for choice in alternatives))
        if rule.is_keyword:
            required = [
                [max(phrase.split("_"), key=len) for phrase in alternatives]
                for element, alternatives in zip(elements, choices, strict=True)
                if "" not in alternatives and "<" not in element
            ]
            self.keywords.update(max(required, key=lambda words: min(map(len, words))))
        for sequence in product(*choices):
            node, indices, child_count = self._root, [], 0
            for element, choice in zip(elements, sequence, strict=True):
                if choice.startswith("<"):
                    node = node.symbols.get(choice) or node.symbols.setdefault(choice, _Node())
                    indices.append(child_count)
                    child_count += 1
                    continue
                if "<" in element:
                    indices.append(-1)
                for word in choice.split("_") if choice else ():
                    node = node.words.get(word) or node.words.setdefault(word, _Node())
            node.completions.append((rule.symbol, rule.action, tuple(indices)))

    def split_phrases(self, words: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Yield the start and the words of each run of numerals and words of the rules. No edge spans two."""
        start = 0
        for index, word in enumerate(words):
            if word not in self._vocabulary and not "0" <= word[-1] <= "9":
                if start < index:
                    yield start, tuple(words[start:index])
                start = index + 1
        if start < len(words):
            yield start, tuple(words[start:])

    def parse_words(self, words: Sequence[str]) -> list[Edge]:
        """Return every edge. A symbol has one edge for a span: the first that is derived."""
        word_count, root = len(words), self._root
        chart: list[Sequence[Edge]] = [()] * word_count
        all_edges: list[Edge] = []
        edges: list[Edge] = []
        derived: set[tuple[str, int, int]] = set()

        def advance_node(node: _Node, start: int, end: int, children: tuple[Edge, ...]) -> None:
            for symbol, action, indices in node.completions:
                if (key := (symbol, start, end)) not in derived:
                    if action is None:
                        value = children[0].value
                    else:
                        value = action(*[children[index].value if index >= 0 else None for index in indices])
                    if value is not None:
                        derived.add(key)
                        edges.append(Edge(symbol, start, end, value, children))
            if end < word_count and end - start < MAX_TOKEN_COUNT:
                if child := node.words.get(words[end]):
                    advance_node(child, start, end + 1, children)
                if symbols := node.symbols:
                    for edge in chart[end]:
                        if edge.symbol in symbols and edge.end - start <= MAX_TOKEN_COUNT:
                            advance_node(symbols[edge.symbol], start, edge.end, (*children, edge))

        # Right to left, so that all edges after `start` are complete when a rule needs them.
        for start in range(word_count - 1, -1, -1):
            word = words[start]
            if first_node := root.words.get(word):
                advance_node(first_node, start, start + 1, ())
            elif "0" <= word[-1] <= "9":
                edges.append(Edge(NUMERAL, start, start + 1, word, ()))
            if edges:
                for edge in edges:  # grows during the iteration
                    if first_node := root.symbols.get(edge.symbol):
                        advance_node(first_node, start, edge.end, (edge,))
                chart[start] = edges
                all_edges += edges
                edges = []
        return all_edges
