"""Table 1 of Mensio et al., under the paper's protocol and as a user gets it."""

import shutil
from functools import partial

import turnsense
from papers.runs import Run, Table, format_markdown
from turnsense.config import TrainingConfig
from turnsense.recipes.options import MensioOptions

# The run's name, the row's heading, its options, and the paper's score.
ROWS = [
    ("lstm", "LSTM", MensioOptions(), 99.87),
    ("lstm-alone", "LSTM, without agent words", MensioOptions(agent_words=False), 99.87),
    ("gru", "GRU", MensioOptions(cell="gru"), 99.75),
    ("plain", "Liu and Lane, with agent words", MensioOptions(cell="none"), 99.51),
    ("gru-alone", "GRU, without agent words", MensioOptions(cell="gru", agent_words=False), 95.85),
    ("plain-alone", "Liu and Lane", MensioOptions(cell="none", agent_words=False), 85.24),
    ("crf-vectors", "CRF on word vectors", MensioOptions(crf="vectors"), 70.49),
    ("crf-words", "CRF on words", MensioOptions(crf="words"), 49.76),
]


def measure_system(options, setting, seed, directory):
    """One training run serves both protocols, as the test scores play no part in it."""
    from turnsense.recipes.mensio.system import MensioSystem
    from turnsense.recipes.run import train_system
    from turnsense.training.inputs import TrainingInputs

    train, dev, test = (
        list(turnsense.read(setting.workspace.get_data_path(f"kvret/{name}")))
        for name in ("train", "dev-stream", "test-stream")
    )
    by_epoch = []

    def score_epoch(system):
        by_epoch.append(system.compute_accuracy(system.create_samples(test), gold_previous=True))

    inputs, config = TrainingInputs(train, dev), TrainingConfig(seed=seed, device="cpu")
    # A resumed run would not show its earlier epochs again.
    shutil.rmtree(directory.with_name(f".{directory.name}.training"), ignore_errors=True)
    train_system(lambda: MensioSystem(inputs, config, options), directory, config, False, score_epoch)
    model = turnsense.load(directory)
    return {
        "paper_protocol": max(by_epoch),
        "paper_epoch": by_epoch.index(max(by_epoch)) + 1,
        "user_protocol": turnsense.evaluate(model, test).scores["intent_accuracy"],
        "user_epoch": model.card.training["best_epoch"],
    }


def format_table(results, _):
    return format_markdown(
        ["System", "Paper", "Ours, the paper's protocol", "Its epoch", "Ours, as a user gets it"],
        [
            [
                heading,
                f"{paper:.2f}",
                results.format_cell(f"mensio-{name}", "paper_protocol", 2),
                ", ".join(map(str, results.get_scores(f"mensio-{name}", "paper_epoch"))),
                results.format_cell(f"mensio-{name}", "user_protocol", 2),
            ]
            for name, heading, _, paper in ROWS
        ],
    )


TABLE = Table(
    lambda _: [Run(f"mensio-{name}", partial(measure_system, options)) for name, _, options, _ in ROWS],
    format_table,
)
