"""Render a discovery as one HTML page: a map of the requests, and a card for each group."""

from collections.abc import Sequence
from importlib.resources import files
from math import cos, sin, sqrt
from textwrap import wrap

from turnsense.display import escape_html, render_page
from turnsense.explore.discovery.layout import MAP_SIZE, Circle, compute_layout
from turnsense.explore.discovery.results import Discovery, Group

_MAX_DOT_COUNT = 3000
_GOLDEN_ANGLE = 2.399963
_CHARACTER_WIDTH = 0.66  # as a fraction of the font size


def render_map_page(discovery: Discovery) -> str:
    circles = compute_layout(discovery.requests) if discovery.requests else []
    follow_ups = "".join(_render_card(group, discovery.follow_ups) for group in discovery.follow_ups)
    if follow_ups:
        description = (
            "Answers and questions within a request. An intent that never opens a conversation shows here."
        )
        follow_ups = f"<h2>Follow-ups</h2><p>{description}</p>\n{follow_ups}"
    cards = "".join(
        _render_card(group, discovery.requests, f'id="g{index}" class="t{circle.colour_index}"')
        for index, (group, circle) in enumerate(zip(discovery.requests, circles, strict=True))
    )
    body = f"""<header><h1>Candidate intents</h1>{_render_totals(discovery)}</header>
<main>
<figure>{_render_map(discovery.requests, circles)}
<figcaption>Each circle is a group of requests, and its area is their number. Similar groups are adjacent and
share a colour. Hover over a dot to read a turn, or click a circle to see its examples.</figcaption></figure>
<section><h2>Requests</h2>
{cards}{follow_ups}</section>
</main>"""
    return render_page("Candidate intents", (files(__package__) / "map.css").read_text("utf-8"), body)


def _render_totals(discovery: Discovery) -> str:
    totals = {
        "groups of requests": len(discovery.requests),
        "turns": discovery.turns,
        **discovery.get_turn_counts(),
    }
    items = "".join(f"<li><b>{count:,}</b> {name}</li>" for name, count in totals.items() if count)
    estimate = f"<p>Sizes are estimates from a sample of {discovery.sampled:,} turns.</p>"
    return f'<ul class="totals">{items}</ul>{estimate if discovery.sampled < discovery.turns else ""}'


def _render_map(groups: Sequence[Group], circles: Sequence[Circle]) -> str:
    fraction = min(_MAX_DOT_COUNT / max(sum(len(group.members) for group in groups), 1), 1)
    links = "".join(
        f'<a href="#g{index}" class="t{circle.colour_index}" aria-label="{escape_html(group.name)}">'
        f"{_render_group(group, circle, fraction)}{_render_label(group, circle)}</a>\n"
        for index, (group, circle) in enumerate(zip(groups, circles, strict=True))
    )
    return f'<svg viewBox="0 0 {MAP_SIZE} {MAP_SIZE}" aria-label="Map of the groups">\n{links}</svg>'


def _render_group(group: Group, circle: Circle, fraction: float) -> str:
    """Return a circle with a spiral of dots, which has the most typical turn at its centre."""
    x, y, radius, _ = circle
    count = max(round(fraction * len(group.members)), 1)
    shapes = [_render_circle(x, y, radius, f"{group.name}: {group.size:,}", ' class="group"')]
    for dot_index in range(count):
        distance, angle = 0.88 * radius * sqrt((dot_index + 0.5) / count), dot_index * _GOLDEN_ANGLE
        text = group.members[dot_index * len(group.members) // count].text
        shapes.append(
            _render_circle(
                x + distance * cos(angle), y + distance * sin(angle), min(0.4 * radius / sqrt(count), 7), text
            )
        )
    return "".join(shapes)


def _render_circle(x: float, y: float, radius: float, title: str, attributes: str = "") -> str:
    geometry = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}"'
    return f"<circle {geometry}{attributes}><title>{escape_html(title)}</title></circle>"


def _render_label(group: Group, circle: Circle) -> str:
    lines = wrap(group.name.replace("_", " "), 10, break_long_words=False)[:3] or [group.name]
    width = max(sum(1 + (character > "\u2e80") for character in line) for line in lines) * _CHARACTER_WIDTH
    font_size = min(1.85 * circle.radius / width, circle.radius / 2.3, 26)
    top = circle.y + font_size * (0.35 - 0.55 * (len(lines) - 1))
    spans = "".join(
        f'<tspan x="{circle.x:.1f}" y="{top + 1.1 * font_size * row:.1f}">{escape_html(line)}</tspan>'
        for row, line in enumerate(lines)
    )
    return f'<text font-size="{font_size:.1f}">{spans}</text>' if font_size >= 7 else ""


def _render_card(group: Group, peers: Sequence[Group], attributes: str = "") -> str:
    fraction = group.size / sum(other.size for other in peers)
    phrases = "".join(f'<li dir="auto">{escape_html(phrase)}</li>' for phrase in group.phrases)
    examples = "".join(f'<li dir="auto">{escape_html(example)}</li>' for example in group.examples)
    return (
        f"<article {attributes}><h3><bdi>{escape_html(group.name)}</bdi>"
        f"<span>{group.size:,} · {fraction:.1%}</span></h3>"
        f'<ul class="phrases">{phrases}</ul><ul class="examples">{examples}</ul></article>\n'
    )
