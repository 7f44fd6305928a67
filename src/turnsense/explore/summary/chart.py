"""Render a summary as an SVG chart: a bar for each label, and a shaded cell for each value of a split."""

from collections.abc import Iterator, Mapping
from itertools import islice
from math import ceil

from turnsense.display import escape_html, render_page
from turnsense.explore.summary.counting import Count, Label, Summary

_STYLE = """
svg { --card: #fff; --text: #1c2330; --muted: #5a6475; --stripe: #eef0f4; --bar: #5b93e0;
  --present: #e5776e; --uncertain: #e0ac3c; --absent: #97a3b6; font: 13px system-ui, sans-serif; }
@media screen and (prefers-color-scheme: dark) {
  svg { --card: #1d222b; --text: #e6e9ef; --muted: #a0aabb; --stripe: #262d38; --bar: #3a6fba;
    --present: #b8483f; --uncertain: #94701c; --absent: #5a6679; }
}
text { fill: var(--text); } rect { fill: var(--bar); }
.card { fill: var(--card); } .stripe { fill: var(--stripe); }
.present { --bar: var(--present); } .uncertain { --bar: var(--uncertain); } .absent { --bar: var(--absent); }
.title { font-size: 20px; font-weight: 700; } .heading { font-weight: 700; } .muted { fill: var(--muted); }
.cell { font-size: 12px; text-anchor: middle; pointer-events: none; }
"""
_PAGE_STYLE = """:root { color-scheme: light dark; } body { margin: 1.5rem; }
svg { display: block; max-width: 100%; height: auto; margin: auto; }
"""
_MARGIN, _NAME_WIDTH, _BAR_WIDTH, _COUNT_WIDTH, _ROW_HEIGHT = 24, 250, 170, 120, 24
_GRID_WIDTH, _MAX_CELL_WIDTH, _MIN_NUMBERED_CELL_WIDTH = 760, 72, 42
_MAX_ROW_COUNT, _MAX_COLUMN_COUNT = 40, 18
_GRID_X = _MARGIN + _NAME_WIDTH + _BAR_WIDTH + _COUNT_WIDTH


def render_chart_page(summary: Summary) -> str:
    return render_page(_format_title(summary), _PAGE_STYLE, render_chart(summary))


def render_chart(summary: Summary) -> str:
    conversations = summary.conversations
    columns = dict(islice(conversations.split.items(), None if summary.by_date else _MAX_COLUMN_COUNT))
    cell_width = min(_GRID_WIDTH / max(len(columns), 1), _MAX_CELL_WIDTH)
    caption = f"{conversations.total:,} conversations."
    if columns:
        caption += " A cell's shade is its share of the conversations in its column."
    if len(columns) < len(conversations.split):
        caption += f" These are the largest {len(columns)} of {len(conversations.split):,} columns."
    elements = [
        _render_text(_MARGIN, 40, _format_title(summary), "title"),
        _render_text(_MARGIN, 62, caption, "muted"),
    ]
    y = 80
    if columns:
        y += 20 + 4 * min(max(map(len, columns)), 20)
        elements += _render_headings(columns, cell_width, y)
        max_column_size = max(columns.values())
        elements += [_render_text(_MARGIN, y + 17, "All conversations", "heading")]
        elements += _render_cells(
            conversations, dict.fromkeys(columns, max_column_size), cell_width, y, 1, "absent"
        )
        y += _ROW_HEIGHT
    for title, counts in summary.iterate_sections():
        visible_counts = dict(islice(counts.items(), _MAX_ROW_COUNT))
        suffix = (
            f": the most frequent {len(visible_counts)} of {len(counts):,}"
            if len(visible_counts) < len(counts)
            else ""
        )
        elements.append(_render_text(_MARGIN, y + 28, title + suffix, "heading"))
        elements += _render_rows(visible_counts, conversations.total, columns, cell_width, y + 38)
        y += 38 + _ROW_HEIGHT * len(visible_counts)
    width, height = round(_GRID_X + cell_width * len(columns) + (90 if columns else 0)), y + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" aria-label="{escape_html(_format_title(summary))}">'
        f"<style>{_STYLE}</style>\n"
        '<rect class="card" width="100%" height="100%" rx="10"/>\n' + "\n".join(elements) + "\n</svg>\n"
    )


def _format_title(summary: Summary) -> str:
    return f"Conversations by {summary.by}" if summary.by else "Conversations"


def _render_headings(columns: Mapping[str, int], cell_width: float, y: int) -> Iterator[str]:
    for index, name in islice(enumerate(columns), 0, None, ceil(30 / cell_width)):
        transform = f"translate({_GRID_X + (index + 0.5) * cell_width:.1f} {y - 8}) rotate(-40)"
        heading = f"{escape_html(name, 20)}<title>{escape_html(name)}</title>"
        yield f'<text class="muted" transform="{transform}">{heading}</text>'


def _render_rows(
    counts: Mapping[Label, Count], total: int, columns: Mapping[str, int], cell_width: float, y: int
) -> Iterator[str]:
    max_total = max(count.total for count in counts.values())
    shares = (
        count.split.get(name, 0) / size for count in counts.values() for name, size in columns.items() if size
    )
    max_share = max(shares, default=1) or 1
    for label, count in counts.items():
        length, css_class = _BAR_WIDTH * count.total / max_total, label.status or ""
        name = f"{escape_html(label.name, 22 if css_class else 34)}{f' ({css_class})' if css_class else ''}"
        yield f'<text x="{_MARGIN}" y="{y + 16}">{name}<title>{escape_html(str(label))}</title></text>'
        left = _MARGIN + _NAME_WIDTH
        yield f'<rect class="{css_class}" x="{left}" y="{y + 4}" width="{length:.1f}" height="16" rx="2"/>'
        yield _render_text(left + length + 6, y + 16, f"{count.total:,} · {count.total / total:.1%}", "muted")
        yield from _render_cells(count, columns, cell_width, y, max_share, css_class)
        y += _ROW_HEIGHT


def _render_cells(
    count: Count, columns: Mapping[str, int], cell_width: float, y: int, max_share: float, css_class: str
) -> Iterator[str]:
    if columns:
        grid_width = cell_width * len(columns)
        yield f'<rect class="stripe" x="{_GRID_X}" y="{y + 1}" width="{grid_width:.1f}" height="22"/>'
    for index, (name, size) in enumerate(columns.items()):
        if cell_count := count.split.get(name):
            x, opacity = _GRID_X + index * cell_width, 0.08 + 0.92 * cell_count / size / max_share
            yield (
                f'<rect class="{css_class}" x="{x:.1f}" y="{y + 1}" width="{max(cell_width - 1, 1):.1f}" '
                f'height="22" opacity="{opacity:.2f}">'
                f"<title>{escape_html(name)}: {cell_count:,}</title></rect>"
            )
            if cell_width >= _MIN_NUMBERED_CELL_WIDTH:
                yield _render_text(x + cell_width / 2, y + 16, f"{cell_count:,}", "cell")


def _render_text(x: float, y: float, value: str, css_class: str) -> str:
    return f'<text class="{css_class}" x="{x:.1f}" y="{y}">{escape_html(value)}</text>'
