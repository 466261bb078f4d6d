import pytest

from rather.models.served import transport
from tests.served import fakes, real


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(transport, "PAUSES", (0,) * len(transport.PAUSES))
    monkeypatch.delenv("RATHER_API_KEY", raising=False)


@pytest.fixture(params=["vllm", "sglang"])
def exact(request):
    with fakes.serving(request.param) as fake:
        yield fake


@pytest.fixture
def vllm():
    with fakes.serving("vllm") as fake:
        yield fake


@pytest.fixture
def chat_api():
    with fakes.serving("system") as fake:
        yield fake


@pytest.fixture(scope="session")
def small_gguf(tmp_path_factory):
    """A random model with a real vocabulary, which a real server loads and runs at once."""
    return real.write_gguf(tmp_path_factory.mktemp("models") / "small.gguf", *real.small())
