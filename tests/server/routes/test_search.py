from turnsense.explore.index import Index


def test_search_by_text_and_by_example(create_client, tiny_model, sample, tmp_path):
    index = Index(tmp_path / "index", create=True)
    index.add(sample[:30], source=str(tmp_path / "calls.jsonl"), model=tiny_model)
    client, text = create_client(index=index), sample[3].turns[0].text
    assert client.get("/info").json()["search"]
    hits = client.post("/search", json={"text": text, "limit": 3, "context": False}).json()["hits"]
    assert (len(hits), hits[0]["turn"]["text"]) == (3, text)
    assert hits[0]["source"] == "calls.jsonl"
    like_query = {"like": [hits[0]["dialogue"], hits[0]["position"]], "filters": {"speaker": ["agent"]}}
    assert {hit["turn"]["speaker"] for hit in client.post("/search", json=like_query).json()["hits"]} == {
        "agent"
    }
    for invalid_query in (
        {},
        {"like": ["absent", 0]},
        {"text": "hello", "limit": 0},
        {"text": "hello", "filter": {}},
    ):
        assert client.post("/search", json=invalid_query).status_code == 422
