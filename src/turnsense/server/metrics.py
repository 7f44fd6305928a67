"""Prometheus metrics. Labels are route templates and status codes, never client input."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import Scope

_BUCKET_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, count_pending: Callable[[], float], count_conversations: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "turnsense_requests", "Completed requests.", ["route", "status"], registry=registry
        )
        self._latency = Histogram(
            "turnsense_request_seconds", "Latency.", ["route"], registry=registry, buckets=_BUCKET_SECONDS
        )
        self.turns = Counter("turnsense_turns", "Tagged turns.", registry=registry)
        self.reloads = Counter("turnsense_model_reloads", "Model replacements.", registry=registry)
        Gauge("turnsense_queued", "Pending requests.", registry=registry).set_function(count_pending)
        conversations = Gauge("turnsense_conversations", "Stored conversations.", registry=registry)
        conversations.set_function(count_conversations)

    def record_request(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path_format", "other")
        self._requests.labels(route, status).inc()
        if scope["type"] == "http":
            self._latency.labels(route).observe(seconds)
