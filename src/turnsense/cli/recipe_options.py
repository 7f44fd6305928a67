"""The options of `train` that choose a paper's system and its variant."""

from pathlib import Path
from typing import Annotated, TypeAlias

from typer import Option

Recipe: TypeAlias = Annotated[
    str | None,
    Option(
        metavar="NAME", help="A paper's system in place of the default model: mensio-2018 or kannan-2018."
    ),
]
Width: TypeAlias = Annotated[
    int | None, Option(metavar="N", help="Recipes: LSTM units in each direction. Mensio has 128, Kannan 512.")
]
Epochs: TypeAlias = Annotated[
    int | None, Option(metavar="N", help="Recipes: rounds over the labels. The best on dev is saved.")
]
Cell: TypeAlias = Annotated[
    str | None, Option(metavar="NAME", help="Mensio: the cell over intents: lstm (the default), gru or none.")
]
AgentWords: TypeAlias = Annotated[
    bool | None, Option(help="Mensio: whether to read the agent's last words too, as by default.")
]
Crf: TypeAlias = Annotated[
    str | None, Option(metavar="FEATURES", help="Mensio: the CRF baseline, on words or vectors.")
]
Vectors: TypeAlias = Annotated[
    Path | None, Option(metavar="FILE", help="Mensio: a GloVe file, in place of the encoder's word vectors.")
]
Window: TypeAlias = Annotated[
    int | None,
    Option(metavar="K", help="Kannan: the turns read for each label, 3 by default. Only 1 runs live."),
]
Frozen: TypeAlias = Annotated[
    bool | None, Option("--frozen", help="Kannan: keep the pretrained encoder as it is.")
]
Decoder: TypeAlias = Annotated[
    str | None, Option(metavar="NAME", help="Kannan: sequence (the default) or feed-forward.")
]
Beam: TypeAlias = Annotated[
    int | None, Option(metavar="N", help="Kannan: the width of the beam search, 4 by default.")
]
