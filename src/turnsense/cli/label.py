"""`turnsense label`."""

from pathlib import Path
from typing import Annotated

import typer

import turnsense
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.serve import SERVER_MODULES, open_index
from turnsense.cli.terminal import print_note
from turnsense.cli.training_options import Encoder
from turnsense.extras import require_extra
from turnsense.formats.reader import read_entries
from turnsense.storage.paths import protect_inputs


def label(
    files: Inputs,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The label file. A later run resumes from it.")
    ] = Path("labels.jsonl"),
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="A model directory, or `symptoms`, to suggest labels."),
    ] = None,
    also_train: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="The model's earlier training data, to include in retraining."),
    ] = None,
    concepts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Concepts for findings, besides the model's.")
    ] = None,
    encoder: Encoder = None,
    index: Annotated[Path | None, typer.Option(help="An index directory to search.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8001,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Label conversations in the browser, the most informative ones first.

    Every edit is saved immediately in --out, which `train` reads. The inputs and the model are not changed.

    \b
    Examples:
      turnsense label .
      turnsense label calls/ --model model --also-train labelled.jsonl
      turnsense label visits/ --model symptoms --out visits.jsonl
    """
    require_extra("serve", "Labelling", *SERVER_MODULES)
    from turnsense.formats.concepts import read_concepts
    from turnsense.labelling.project import AnnotationProject
    from turnsense.labelling.store import get_work_directory
    from turnsense.server.app import create_app
    from turnsense.server.routes.label import create_label_router
    from turnsense.server.running import run

    # An input directory may contain the label file, which is then not read as an input.
    label_path, work_directory = out.resolve(), get_work_directory(out)
    protected_inputs = [path for path in files if path.resolve() not in label_path.parents]
    for output_path in (out, work_directory):
        protect_inputs(output_path, [*protected_inputs, *(also_train or ()), model, concepts, encoder, index])
    initial_model, search_index = turnsense.load(model) if model else None, open_index(index)
    with open_inputs(format, column, skip_bad) as read:
        entries, options = read.find(files)
        entries = [entry for entry in entries if not _is_within(entry.path, [label_path, work_directory])]
        project = AnnotationProject(
            read_entries(entries, options),
            out,
            model=initial_model,
            earlier=read(also_train) if also_train else (),
            concepts=read_concepts(concepts) if concepts else (),
            encoder=encoder,
        )
    app = create_app(project.get_active_model(), index=search_index, routers=[create_label_router(project)])
    project.models.on_change = app.state.service.set_model

    def print_address(url: str) -> None:
        print_note(f"Open {url}/#label to label. Ctrl-C stops it.", f"Every edit is saved in {out}.")
        if initial_model and not initial_model.card.training_files and not also_train:
            print_note("The model has no weights, so retraining starts afresh. --also-train adds its data.")

    try:
        run(app, port=port, ready=print_address)
    finally:
        project.close()


def _is_within(path: object, roots: list[Path]) -> bool:
    return isinstance(path, Path) and any(map(path.resolve().is_relative_to, roots))
