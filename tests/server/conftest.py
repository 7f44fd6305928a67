from contextlib import ExitStack
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import turnsense
from turnsense.server.app import create_app
from turnsense.server.limits import Limits

FIXTURE_MODELS = Path(__file__).parents[1] / "compatibility/fixtures/v1/models"


@pytest.fixture(scope="session")
def tiny_model():
    """A model with intents, slots and rule-based state, for tests that do not depend on its accuracy."""
    return turnsense.load(FIXTURE_MODELS / "rule-state")


@pytest.fixture(scope="session")
def other_tiny_model():
    return turnsense.load(FIXTURE_MODELS / "learned-state")


@pytest.fixture(scope="session")
def tiny_findings_model():
    return turnsense.load(FIXTURE_MODELS / "findings")


@pytest.fixture
def create_client(tiny_model, tmp_path):
    """Start an in-process application and return its client. All applications of a test share one store."""
    with ExitStack() as stack:

        def start_app(model=tiny_model, *, token=None, index=None, routers=(), **limits):
            store = tmp_path / "store/live.db"
            app = create_app(
                model, token=token, store=store, index=index, routers=routers, limits=Limits(**limits)
            )
            return stack.enter_context(TestClient(app, base_url="http://localhost:8000"))

        yield start_app
