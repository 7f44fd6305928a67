"""The number of encoder layers that a run keeps."""

import torch
from msgspec.structs import replace

from turnsense.nn.encoder import Encoder, EncoderConfig
from turnsense.training.fine_tuning import BaseModel


def test_reduction_keeps_the_lowest_layers_and_the_top_one():
    encoder = Encoder(EncoderConfig(10, 8, 5, 2, 16, 1e-12))
    layers = list(encoder.layers)
    encoder.reduce_layers(3)
    assert list(encoder.layers) == [layers[0], layers[1], layers[4]]
    restored = Encoder(encoder.config)
    restored.load_state_dict(encoder.state_dict())
    assert torch.equal(restored.layers[2].expand.weight, layers[4].expand.weight)


def test_reduced_encoder_is_stored_for_further_training(train_tiny_model, short_config, assistant_dialogues):
    config = replace(short_config, encoder_layer_count=2)
    model = train_tiny_model(assistant_dialogues, encoder=None, config=config)
    assert len(BaseModel(model.path).load_encoder().backbone.encoder.layers) == 2
