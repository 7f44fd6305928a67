"""Tables 1 and 2 of Kannan et al., and the same systems with a window of one turn."""

from papers import clinical
from papers.clinical import OBJECTIVES, create_kannan_run
from papers.runs import Table, format_markdown

METRICS = {"has_finding_f1": "SPF1", "concept_accuracy": "SympAcc", "status_accuracy": "StatusAcc"}
PRETRAINING = {None: "None", **OBJECTIVES}


def _list_fine_tuned_rows(setting, size, paper):
    return [
        (heading, create_kannan_run(setting, size, objective), figures)
        for (objective, heading), figures in zip(PRETRAINING.items(), paper, strict=True)
    ]


def _list_small_rows(setting):
    rows = _list_fine_tuned_rows(
        setting, clinical.SMALL, ["67, 9, 44", "78, 36, 57", "83, 32, 63", "87, 39, 66"]
    )
    return [*rows, ("The default model", clinical.DEFAULT[clinical.SMALL], "")]


def _list_large_rows(setting):
    size = clinical.LARGE
    frozen = zip(OBJECTIVES.items(), ["80, 35, 54", "87, 46, 63", "86, 45, 63"], strict=True)
    return [
        *_list_fine_tuned_rows(setting, size, ["81, 40, 55", "86, 47, 61", "87, 50, 67", "88, 52, 65"]),
        *(
            (f"{heading}, frozen", create_kannan_run(setting, size, objective, frozen=True), figures)
            for (objective, heading), figures in frozen
        ),
        (
            "Skip-turn, feed-forward",
            create_kannan_run(setting, size, "skip-turn", decoder="feed-forward"),
            "",
        ),
        ("Chance: a random training label", clinical.CHANCE, "27, –, –"),
        ("Chance: the commonest label", clinical.COMMONEST, "–, 7, –"),
        ("Dictionary", clinical.DICTIONARY, "–, about 20, –"),
        ("Dictionary, with the question", clinical.DICTIONARY_WITH_QUESTION, ""),
        ("The `symptoms` starter, with no labels", clinical.NO_LABELS, ""),
        ("The default model", clinical.DEFAULT[size], ""),
    ]


def _list_single_turn_rows(setting):
    return [
        (f"{heading}, {size} dialogues", create_kannan_run(setting, size, objective, window=1), "")
        for size in (clinical.SMALL, clinical.LARGE)
        for objective, heading in PRETRAINING.items()
    ]


def _create_table(rows):
    def format_table(results, setting):
        return format_markdown(
            ["Pretraining", "Paper", *METRICS.values(), "Finding F1", "Seeds"],
            [
                [
                    heading,
                    paper,
                    *(results.format_cell(run.name, key) for key in (*METRICS, "finding_f1")),
                    len(results.get_scores(run.name, "finding_f1")),
                ]
                for heading, run, paper in rows(setting)
            ],
        )

    return Table(lambda setting: [run for _, run, _ in rows(setting)], format_table)


SMALL, LARGE, WINDOW = (
    _create_table(_list_small_rows),
    _create_table(_list_large_rows),
    _create_table(_list_single_turn_rows),
)
