"""Downloading a model from a local mock of the Hugging Face hub."""

import hashlib
import http.server
import threading
from http import HTTPStatus
from pathlib import Path

import pytest
from huggingface_hub import constants

from spoofkit.errors import DataError
from spoofkit.neural.pretrained_weights import resolve_model_path

REPOSITORY_FILES = {"hyperparams.yaml": b"n_mels: 80\n", "embedding_model.ckpt": b"weights"}


class MirrorHandler(http.server.BaseHTTPRequestHandler):
    """Serves `REPOSITORY_FILES` as `owner/speaker-model`, and answers any other request with a plain 404."""

    def do_HEAD(self):
        content = REPOSITORY_FILES.get(Path(self.path).name) if self.path.startswith("/owner/speaker-model/") else None
        self.send_response(HTTPStatus.OK if content else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Length", str(len(content or b"")))
        if content:
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        self.server.request_count += 1


@pytest.fixture
def mirror(monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.request_count = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("cache").absolute()))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        yield server
        server.shutdown()


def test_weights_and_settings_are_downloaded_once(mirror):
    weights_path = Path(resolve_model_path("owner/speaker-model"))
    assert {path.name: path.read_bytes() for path in weights_path.parent.iterdir()} == REPOSITORY_FILES
    request_count = mirror.request_count
    assert resolve_model_path("owner/speaker-model") == str(weights_path)
    assert mirror.request_count == request_count


def test_repository_without_weights_is_an_error(mirror):
    with pytest.raises(DataError, match=r"owner/absent: is not a local file.*it has no embedding_model\.ckpt"):
        resolve_model_path("owner/absent")
