import torch

from turnsense.nn.encoder import Encoder, EncoderConfig


def test_packed_texts_match_separate_texts_in_a_convolutional_encoder():
    torch.manual_seed(0)
    encoder = Encoder(EncoderConfig(50, 24, 3, 2, 20, 1e-5, layer_size=16, convolution_count=2)).eval()
    torch.nn.init.normal_(encoder.words.weight)
    texts = [torch.randint(50, (1, length)) for length in (5, 2, 7)]
    positions = torch.cat([torch.arange(ids.shape[1]) for ids in texts])
    packed = encoder(torch.cat(texts, 1), positions[None], (positions == 0).cumsum(0)[None])
    assert packed.shape == (1, 14, 24)
    torch.testing.assert_close(packed, torch.cat([encoder.encode_rows(ids) for ids in texts], 1))
