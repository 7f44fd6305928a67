"""Concept accuracy against the number of labelled findings, as a table and as papers.svg."""

from statistics import fmean

from papers import clinical
from papers.kannan import PRETRAINING
from papers.runs import Table, format_markdown

KEY = "concept_accuracy"


def _list_lines(setting):
    """Each line's runs, by the number of labelled dialogues."""
    lines = {
        heading if objective else "No pretraining": {
            size: clinical.create_kannan_run(setting, size, objective) for size in clinical.SIZES
        }
        for objective, heading in PRETRAINING.items()
    }
    return lines | {"The default model": clinical.DEFAULT}


def _plot_lines(results, lines, counts, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Labelled findings", ylabel="SympAcc, %", ylim=(0, 100))
    for (heading, list_runs), marker in zip(lines.items(), "xs^vo", strict=True):
        seeds = {counts[size]: results.get_scores(run.name, KEY) for size, run in list_runs.items()}
        if points := {count: fmean(values) for count, values in seeds.items() if values}:
            axes.plot(list(points), list(points.values()), marker=marker, label=heading)
    for value in results.get_scores(clinical.NO_LABELS.name, KEY):
        axes.axhline(value, color="grey", linestyle="--", label="The starter, no labels")
    axes.set_xticks(list(counts.values()), [f"{count:,}" for count in counts.values()])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, reverse=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def list_runs(setting):
    return [clinical.NO_LABELS, *(run for line in _list_lines(setting).values() for run in line.values())]


def format_table(results, setting):
    sets = {
        size: clinical.list_turns(clinical.select_labelled(setting.workspace, size))
        for size in clinical.SIZES
    }
    counts = {size: sum(len(turn.findings or ()) for turn in turns) for size, turns in sets.items()}
    lines, path = _list_lines(setting), setting.workspace.work / "papers.svg"
    _plot_lines(results, lines, counts, path)
    rows = [
        [heading, *(results.format_cell(line[size].name, KEY) if size in line else "" for size in counts)]
        for heading, line in lines.items()
    ]
    table = format_markdown(["SympAcc", *(f"{count:,} findings" for count in counts.values())], rows)
    return f"{table}\n\nThe plot is {path}."


TABLE = Table(list_runs, format_table)
