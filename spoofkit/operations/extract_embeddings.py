"""Writing an archive with one embedding per utterance."""

import numpy as np

from spoofkit.extraction.feature_source import open_feature_source
from spoofkit.extraction.feature_spec import EmbeddingSpec
from spoofkit.io.archive import ArchiveSummary, create_archive
from spoofkit.io.atomic import StrPath
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import EMBEDDING_ARCHIVE, open_output


def extract_embeddings(spec: EmbeddingSpec, input_path: StrPath, output_path: StrPath, job: Job) -> ArchiveSummary:
    """Compute the embeddings `spec` of the audio or archive `input_path`, and write the archive `output_path`."""
    source = open_feature_source(input_path, spec, spec.path, job)
    with open_output(output_path, EMBEDDING_ARCHIVE, source.list_files(), job) as output:
        results = source.map_features(np.asarray, "embedding")
        with create_archive(output.path, spec.to_dict(), job.shard_manifest) as writer:
            for result in results:
                writer.add_matrix(result.id, result.value, identity=result.identity)
    return writer.create_summary()
