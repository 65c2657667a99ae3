"""Writing an archive with the features of one front-end."""

from functools import partial

from spoofkit.extraction.feature_spec import FrontendSpec, get_extractor
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.features.base import Features, Frontend
from spoofkit.io.archive import ArchiveSummary, create_archive
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import Recording
from spoofkit.neural.device import DeviceOptions
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import FRONTEND_ARCHIVE, open_output


def extract_features(
    frontend: Frontend, audio_path: StrPath, output_path: StrPath, job: Job, config_paths: tuple[str, ...] = ()
) -> ArchiveSummary:
    """Apply `frontend` to the AUDIO argument `audio_path`, and write the archive `output_path`.

    `job` says where and how the work runs. `config_paths` are the conf files, which the output must not replace.
    """
    spec = FrontendSpec.from_frontend(frontend)
    recordings = RecordingSource(audio_path)
    with open_output(output_path, FRONTEND_ARCHIVE, [*config_paths, *recordings.data.list_files()], job) as output:
        results = recordings.map_recordings(partial(_extract_recording, spec), job, frontend.name)
        with create_archive(output.path, spec.to_dict(), job.shard_manifest) as writer:
            for result in results:
                features, native_rate = result.value
                writer.add_matrix(result.id, features.data, features.frames, result.identity)
                if native_rate != frontend.sample_frequency:
                    writer.notes.resampled_counts[native_rate, frontend.sample_frequency] += 1
                if features.lacks_endpoints:
                    writer.notes.no_endpoints_count += 1
    return writer.create_summary()


def _extract_recording(spec: FrontendSpec, recording: Recording) -> tuple[Features, int]:
    features = get_extractor(spec, DeviceOptions()).extract_features(recording, recording.utterance.id)
    return features, recording.native_rate
