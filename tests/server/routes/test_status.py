"""The OpenAPI document, metrics, errors and logs."""

import re

import jsonschema
from fastapi import APIRouter


def test_responses_match_schemas_and_examples_are_accepted(create_client):
    client = create_client()
    document = client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([\w.]+)", str(document))) == set(schemas)
    assert "extra" not in schemas["Turn"]["properties"]

    def build_example(name):
        return {key: schema["examples"][0] for key, schema in schemas[name]["properties"].items()}

    for method, path, body, status in [
        ("post", "/conversations/{id}/turns", build_example("StoredTurnRequest"), "200"),
        ("get", "/conversations/{id}", None, "200"),
        ("post", "/turns", build_example("StatelessTurnRequest"), "200"),
        ("post", "/tag", {"turns": [{"text": "fly to Oslo"}]}, "200"),
        ("post", "/model/parse", build_example("RasaMessage"), "200"),
        ("post", "/model/parse", {}, "4XX"),
        ("post", "/search", {"text": "hello"}, "4XX"),
        ("get", "/info", None, "200"),
        ("get", "/status", None, "200"),
    ]:
        response = client.request(method, path, json=body)
        schema = document["paths"][path][method]["responses"][status]["content"]["application/json"]["schema"]
        assert str(response.status_code)[0] == status[0]
        jsonschema.Draft202012Validator(schema | {"components": document["components"]}).validate(
            response.json()
        )


def test_docs_load_only_local_assets(create_client):
    client = create_client(token="secret")
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert links
    assert all(link.startswith("/docs-files/") and client.head(link).status_code == 200 for link in links)


def test_metrics_count_by_route_without_client_input(create_client):
    client = create_client()
    for name in ("nadia", "omar"):
        client.post(f"/conversations/{name}/turns", json={"text": name})
        assert client.request(name, f"/{name}").json()["error"] == "not_found"
    metrics = client.get("/metrics").text
    assert 'turnsense_requests_total{route="/conversations/{id}/turns",status="200"} 2.0' in metrics
    assert "turnsense_turns_total 2.0" in metrics
    assert "nadia" not in metrics.lower()


def test_internal_error_is_json_and_log_omits_request(create_client, caplog):
    router = APIRouter()
    router.get("/fail")(lambda text: int(text))
    client = create_client(routers=[router])
    response = client.get("/fail?text=nadia")
    assert (response.status_code, response.json()["error"]) == (500, "server_error")
    assert "ValueError" in caplog.text
    assert "nadia" not in caplog.text + response.text
    assert client.get("/fail").json()["error"] == "invalid_input"


def test_server_starts_without_a_model(create_client, tiny_model):
    client = create_client(None)
    assert client.get("/info").json()["card"] is None
    assert client.post("/turns", json={"text": "hello"}).status_code == 409
    client.app.state.service.set_model(tiny_model)
    assert client.post("/turns", json={"text": "hello"}).status_code == 200


def test_opentelemetry_provider_is_not_used(create_client, monkeypatch):
    from opentelemetry import trace

    class Provider(trace.TracerProvider):
        def get_tracer(self, *arguments, **options):
            tracer_requests.append(arguments)
            return trace.NoOpTracer()

    tracer_requests = []
    monkeypatch.setattr(trace, "get_tracer_provider", Provider)
    assert (create_client().get("/health").status_code, tracer_requests) == (200, [])
