"""Comparing questioned recordings with a known speaker, in tandem with the checks for synthesis and pitch shifts."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from spoofkit import __version__
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.datadir import DataDir, Utterance, is_data_directory, read_audio_set
from spoofkit.io.file_types import compute_sha256
from spoofkit.neural.ge2e import load_ge2e_encoder
from spoofkit.runtime.job import Job, JobState
from spoofkit.verdicts.check_recordings import prepare_check, read_questioned_recordings
from spoofkit.verdicts.comparison.examination import (
    Examination,
    ExaminationTask,
    ModelNames,
    QuestionedExamination,
    load_cached_verifier,
)
from spoofkit.verdicts.comparison.findings import (
    AnyComparison,
    CheckOutcome,
    ComparisonFinding,
    ExaminedRecording,
    UnreadableComparison,
)
from spoofkit.verdicts.comparison.selection import KNOWN, QUESTIONED, SelectedRecording, Selection, apply_selection
from spoofkit.verdicts.comparison.shift_correction import average_comparisons
from spoofkit.verdicts.comparison.time_ranges import intersect_ranges
from spoofkit.verification.verifier_system import VerifierSystem

_MAX_OUTLIER_LLR = -math.log(100)


@dataclass(frozen=True)
class ComparisonOptions:
    """The options of `compare`.

    Attributes
    ----------
    models : ModelNames
        The three systems.
    known_selection, questioned_selection : Selection
        The part of each side's recordings that is compared.
    assumes_one_speaker : bool
        Give a verdict even if a selection seems to hold several speakers.
    with_spectrograms : bool
        Also compute what the case report draws.
    """

    models: ModelNames = field(default_factory=ModelNames)
    known_selection: Selection = field(default_factory=Selection)
    questioned_selection: Selection = field(default_factory=Selection)
    assumes_one_speaker: bool = False
    with_spectrograms: bool = False


@dataclass(frozen=True)
class CaseResult:
    """The `findings` of the questioned recordings in order, against `known_recordings`.

    `verifier` is the system that `models` names, and `verifier_sha256` is the digest of its file.
    """

    findings: list[AnyComparison]
    known_recordings: list[ExaminedRecording]
    models: ModelNames
    verifier: VerifierSystem
    verifier_sha256: str

    def describe_verifier(self) -> dict[str, object]:
        """Return the `model` entry of `compare --json`."""
        return {
            "file": self.models.verifier,
            "sha256": self.verifier_sha256,
            "weights": [{"file": name, "sha256": sha256} for name, sha256 in self.verifier.list_weight_files()],
            "caveats": self.verifier.list_caveats(),
            "spoofkit_version": __version__,
        }


def read_known_recordings(paths: Sequence[str]) -> DataDir:
    """Return the recordings in `paths`, each of which is a file, a directory or a list.

    Raises
    ------
    DataError
        If the utt2spk of a data directory names several speakers.
    """
    for path in filter(is_data_directory, paths):
        speaker_ids = read_audio_set(path).columns.get("spk", {})
        # As in Kaldi, an utterance whose speaker is unknown is its own speaker.
        names = sorted({name for utterance_id, name in speaker_ids.items() if name != utterance_id})
        if len(names) > 1:
            raise DataError(
                f"{path}: its utt2spk has the speakers {format_truncated_list(names)}; give one speaker's recordings "
                "as KNOWN"
            )
    return read_questioned_recordings(paths)


def compare_recordings(known: DataDir, questioned: DataDir, options: ComparisonOptions, job: Job) -> CaseResult:
    """Compare each recording of `questioned` with the one speaker of all recordings of `known`.

    Raises
    ------
    DataError
        If a system is not calibrated, a selection is invalid, or a recording that `job` does not skip is unreadable.
    """
    models = options.models
    verifier = load_cached_verifier(models.verifier)
    load_ge2e_encoder()  # Missing weights are one error, not an error of each recording.
    for system_name in (models.synthesis, models.pitch_shift):
        _, job = prepare_check(system_name, job)
    channel = job.audio_options.channel
    known_selections = apply_selection(known.utterances, options.known_selection, KNOWN, channel)
    questioned_selections = apply_selection(questioned.utterances, options.questioned_selection, QUESTIONED, channel)
    for side, selections in ((KNOWN, known_selections), (QUESTIONED, questioned_selections)):
        if not selections:
            raise DataError(f"there is no {side} recording; give an audio file, or a directory or list of them")

    task = ExaminationTask(models, job.audio_options, job.device_options, options.with_spectrograms)
    known_by_id, skipped_known = _examine_side(task.examine_known, known_selections, KNOWN, job)
    known_examinations = _remove_duplicates(list(known_by_id.values()))
    known_caveats = [f"A known recording was unreadable and is left out: {text}." for text in skipped_known.values()]
    known_caveats += _list_outlier_caveats(known_examinations, verifier)
    questioned_by_id, skipped = _examine_side(task.examine_questioned, questioned_selections, QUESTIONED, job)
    findings = [
        _create_finding(questioned_by_id[utterance.id], known_examinations, known_caveats, verifier, options)
        if utterance.id in questioned_by_id
        else UnreadableComparison(utterance, skipped[utterance.id])
        for utterance in questioned.utterances
    ]
    known_recordings = [examination.recording for examination in known_examinations]
    return CaseResult(findings, known_recordings, models, verifier, compute_sha256(verifier.path))


def _examine_side[T](
    examine: Callable[[Utterance, SelectedRecording], T], selections: Sequence[SelectedRecording], side: str, job: Job
) -> tuple[dict[str, T], Mapping[str, str]]:
    """Return the result of each readable recording, and the reason for each skipped one, by id."""
    side_job = replace(job, state=JobState())  # The two sides may have ids in common.
    selections_by_id = {selected.utterance.id: selected for selected in selections}
    utterances = [selected.utterance for selected in selections]
    results = dict(side_job.map_with_arguments(examine, utterances, selections_by_id, side))
    job.state.skipped.update(side_job.state.skipped)
    return results, side_job.state.skipped


def _remove_duplicates(examinations: Sequence[Examination]) -> list[Examination]:
    """A second copy of a file would double the amount of known speech, and so overstate the ratio."""
    distinct_examinations: dict[object, Examination] = {}
    for examination in examinations:
        selected = examination.recording.selected
        file_key = examination.recording.description.sha256 or selected.utterance.source
        distinct_examinations.setdefault((file_key, *selected.time_ranges), examination)
    return list(distinct_examinations.values())


def _list_outlier_caveats(examinations: Sequence[Examination], verifier: VerifierSystem) -> Iterator[str]:
    analyses = [examination.analysis for examination in examinations]
    for index, examination in enumerate(examinations if len(examinations) > 1 else ()):
        llr = verifier.compare_recordings(analyses[:index] + analyses[index + 1 :], examination.analysis).llr
        if llr is not None and llr <= _MAX_OUTLIER_LLR:
            yield (
                f"The voice in the known recording {examination.recording.selected.utterance.source} is unlike that in "
                "the other known recordings. Check that all of them hold the same person."
            )


def _list_shared_file_caveats(recording: ExaminedRecording, known: Sequence[ExaminedRecording]) -> Iterator[str]:
    sha256 = recording.description.sha256
    selected = recording.selected
    copies = [other.selected for other in known if sha256 and other.description.sha256 == sha256]
    if any(
        copy.channel == selected.channel and intersect_ranges(copy.time_ranges, selected.time_ranges) for copy in copies
    ):
        yield "The questioned audio is also part of the known audio, so their similarity is no evidence."
    elif copies:
        yield (
            "The known and the questioned speech come from one file. A shared room and microphone make voices more "
            "alike than in the validation, so support for the same speaker is overstated."
        )


def _create_finding(
    examination: QuestionedExamination,
    known_examinations: Sequence[Examination],
    known_caveats: Sequence[str],
    verifier: VerifierSystem,
    options: ComparisonOptions,
) -> AnyComparison:
    known_analyses = [known.analysis for known in known_examinations]
    known_recordings = [known.recording for known in known_examinations]
    voice = verifier.compare_recordings(known_analyses, examination.analysis)
    uncorrected_llr = None
    corrected_llr = None
    undone_semitones = None
    questioned_analysis = examination.analysis
    if examination.shift_candidates:
        comparisons = [verifier.compare_recordings(known_analyses, item) for item in examination.corrected_analyses]
        corrected_voice = average_comparisons(comparisons, examination.shift_candidates)
        corrected_llr = corrected_voice.llr
        if examination.pitch_shift_check.outcome is CheckOutcome.DETECTED:
            uncorrected_llr = voice.llr
            voice = corrected_voice
            undone_semitones = examination.shift_candidates[0].semitones
            questioned_analysis = examination.corrected_analyses[0]
    cluster_pairs = [(known_analyses, cluster) for cluster in examination.cluster_analyses]
    cluster_pairs += [
        ([cluster], questioned_analysis) for known in known_examinations for cluster in known.cluster_analyses
    ]
    caveats = [*known_caveats, *_list_shared_file_caveats(examination.recording, known_recordings)]
    caveats += [
        f"The known recording {known_recordings[index].selected.utterance.source} has no usable speech."
        for index in voice.unused_known_indices
    ]
    if any(check.content["seen_by_system"] for check in (examination.synthesis_check, examination.pitch_shift_check)):
        caveats.append("The questioned recording helped to build one of the detectors, whose result is optimistic.")
    return ComparisonFinding(
        recording=examination.recording,
        known_recordings=known_recordings,
        synthesis_check=examination.synthesis_check,
        pitch_shift_check=examination.pitch_shift_check,
        voice=voice,
        undone_semitones=undone_semitones,
        corrected_llr=corrected_llr,
        uncorrected_llr=uncorrected_llr,
        cluster_llrs=[verifier.compare_recordings(*pair).llr for pair in cluster_pairs],
        assumes_one_speaker=options.assumes_one_speaker,
        caveats=caveats,
    )
