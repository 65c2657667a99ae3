"""Plotting the features of one utterance."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from spoofkit.errors import DataError, format_truncated_list, prefix_errors
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.extraction.feature_spec import FeatureSpec, FrontendSpec
from spoofkit.features.base import Features, Frontend
from spoofkit.io.archive import Archive
from spoofkit.io.atomic import create_file
from spoofkit.io.audio import AudioOptions, Recording
from spoofkit.io.datadir import read_audio_set
from spoofkit.reports.plots import draw_features, render_figure
from spoofkit.runtime.outputs import IMAGE, open_output


@dataclass(frozen=True)
class UtteranceFeatures:
    """The `features` of the utterance `id`, and their `spec`."""

    id: str
    features: Features
    spec: FeatureSpec


def read_utterance(archive_path: str, utterance_id: str | None) -> UtteranceFeatures:
    """Read `utterance_id`, or else the only utterance, from the archive `archive_path`."""
    with Archive(archive_path) as archive:
        utterance_id = _select_id(utterance_id, archive, archive_path)
        features = Features(archive[utterance_id], archive.frames(utterance_id))
        return UtteranceFeatures(utterance_id, features, parse_archive_spec(archive))


def compute_utterance(
    audio_path: str, utterance_id: str | None, frontend: Frontend, audio_options: AudioOptions
) -> UtteranceFeatures:
    """Apply `frontend` to `utterance_id`, or else to the only utterance, of the AUDIO argument `audio_path`."""
    utterances = {utterance.id: utterance for utterance in read_audio_set(audio_path).utterances}
    utterance = utterances[_select_id(utterance_id, utterances, audio_path)]
    with prefix_errors(utterance.source):
        blocks = Recording(utterance, audio_options)(frontend.sample_frequency)
        features = frontend.extract_features(blocks, utterance.id)
    return UtteranceFeatures(utterance.id, features, FrontendSpec.from_frontend(frontend))


def plot_features(utterance: UtteranceFeatures, is_raw: bool, output_path: str, input_paths: Sequence[str]) -> None:
    """Write an image of `utterance` to `output_path`, whose extension selects the format.

    Each column is standardised unless `is_raw`. The output may not replace any of `input_paths`.
    """
    image_format = os.path.splitext(output_path)[1].removeprefix(".").lower()
    frame_shift = next(iter(utterance.spec.list_frame_shifts()), None)
    has_common_unit = utterance.spec.title == "fbank"
    title = f"{utterance.id}: {utterance.spec.title}"
    features = utterance.features
    draw_figure = partial(draw_features, features.data, features.frames, frame_shift, title, is_raw or has_common_unit)
    with open_output(output_path, IMAGE, input_paths) as output, create_file(output.path) as temporary_path:
        temporary_path.write_bytes(render_figure(draw_figure, [image_format])[image_format])


def _select_id(utterance_id: str | None, available_ids: Collection[str], path: str) -> str:
    if utterance_id is None and len(available_ids) == 1:
        return next(iter(available_ids))
    if utterance_id is None or utterance_id not in available_ids:
        cause = "holds several utterances" if utterance_id is None else f"has no utterance {utterance_id}"
        raise DataError(f"{path}: {cause}; give --utt one of {format_truncated_list(sorted(available_ids))}")
    return utterance_id
