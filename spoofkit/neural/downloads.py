"""Downloading published weights: files with a pinned digest, and models on the Hugging Face hub."""

import hashlib
import logging
import os
from dataclasses import dataclass
from http import HTTPStatus
from typing import Protocol

from spoofkit.errors import DataError, prefix_errors
from spoofkit.io.atomic import create_file
from spoofkit.io.file_types import compute_sha256
from spoofkit.neural.extra import require_package
from spoofkit.neural.model_directory import CONFIG_FILE, PREPROCESSING_FILES, WEIGHT_FILES, list_shard_paths
from spoofkit.resources import get_cache_directory

log = logging.getLogger(__name__)

MIRROR_VARIABLE = "SPOOFKIT_MIRROR"
_MAX_DOWNLOAD_BYTES = 1 << 31
_TIMEOUT_SECONDS = 30
_ABSENT_FILE_STATUSES = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_MAX_CAUSE_LENGTH = 100


class PublishedWeights(Protocol):
    """Weights that are downloaded once and then read from a cache."""

    def fetch_weights(self) -> str:
        """Return the local path of the weights file, or raise `DataError` if it cannot be obtained."""


@dataclass(frozen=True)
class PinnedFile:
    """The file `file_name` under the URL `base_url`. Its digest is compared with `sha256` on every use."""

    base_url: str
    file_name: str
    sha256: str

    def fetch_weights(self) -> str:
        """See `PublishedWeights.fetch_weights`."""
        path = get_cache_directory() / self.file_name
        if path.is_file() and compute_sha256(path) == self.sha256:
            return str(path)
        from http.client import HTTPException
        from urllib.request import urlopen

        url = f"{os.environ.get(MIRROR_VARIABLE, self.base_url).rstrip('/')}/{self.file_name}"
        remedy = f"if offline, get {self.base_url}/{self.file_name} elsewhere, and save it as {path}"
        log.info("downloading %s", url)
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read(_MAX_DOWNLOAD_BYTES)
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise DataError(f"{self.file_name}: cannot be downloaded ({cause}); {remedy}") from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise DataError(f"{url}: is not the published file (its SHA-256 differs), so it was discarded; {remedy}")
        with create_file(path) as temporary_path:
            temporary_path.write_bytes(content)
        return str(path)


def summarise_hub_error(error: Exception) -> str:
    """Return the start of the first line of the hub client's `error`."""
    return (str(error).strip() or type(error).__name__).partition("\n")[0][:_MAX_CAUSE_LENGTH]


@dataclass(frozen=True)
class HubModel:
    """A model on the Hugging Face hub. A cached copy is used without a request, so it does not change between runs.

    Attributes
    ----------
    repository : str
        "owner/name".
    has_default_settings : bool
        True if its preprocessing is the network's default, so that cached weights suffice when the hub is unreachable.
    """

    repository: str
    has_default_settings: bool = False

    def fetch_weights(self) -> str:
        """See `PublishedWeights.fetch_weights`."""
        with prefix_errors(f"{self.repository}: is not a local file or directory"):
            require_package("huggingface_hub")
        cached_path = self._find_cached_weights()
        if cached_path and self._has_cached_settings():
            return cached_path
        try:
            return self._download_model()
        except Exception as error:  # The client raises the exceptions of its HTTP library, which varies by release.
            if cached_path and self.has_default_settings:
                return cached_path
            raise DataError(
                f"{self.repository}: is not a local file or directory, and cannot be downloaded from the Hugging Face "
                f"hub ({summarise_hub_error(error)}); download the model elsewhere and give its directory"
            ) from None

    def _find_cached_weights(self) -> str | None:
        from huggingface_hub import try_to_load_from_cache

        for file_name in WEIGHT_FILES:
            path = try_to_load_from_cache(self.repository, file_name)
            if isinstance(path, str) and all(map(os.path.isfile, list_shard_paths(path))):
                return path
        return None

    def _has_cached_settings(self) -> bool:
        """Return whether a preprocessing file is cached, or the cache records that the repository has none."""
        from huggingface_hub import try_to_load_from_cache

        entries = [try_to_load_from_cache(self.repository, file_name) for file_name in PREPROCESSING_FILES]
        return any(isinstance(entry, str) for entry in entries) or None not in entries

    def _download_model(self) -> str:
        log.info("downloading %s from the Hugging Face hub", self.repository)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        for file_name in (CONFIG_FILE, *PREPROCESSING_FILES):
            self._download_file(file_name)
        weights_path = next(filter(None, map(self._download_file, WEIGHT_FILES)), None)
        if weights_path is None:
            raise DataError(f"it has no {' or '.join(WEIGHT_FILES)}")
        for shard_path in list_shard_paths(weights_path):
            self._download_file(os.path.basename(shard_path))
        return weights_path

    def _download_file(self, file_name: str) -> str | None:
        """Return the cached path of `file_name`, or None if the repository has no such file."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RemoteEntryNotFoundError

        try:
            return hf_hub_download(self.repository, file_name)
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError as error:  # A mirror may answer without the hub's own error header.
            cause = error.__cause__
            if isinstance(cause, HfHubHTTPError) and cause.response.status_code in _ABSENT_FILE_STATUSES:
                return None
            raise
