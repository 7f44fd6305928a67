def test_model_embeds_texts_and_turns(sample_model, sample):
    vectors = sample_model.embed(["send money to Ana", "pay Ana", "will it rain", sample[0]])
    assert len(vectors) == 3 + len(sample[0].turns)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]
