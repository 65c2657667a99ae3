"""The work of a worker: measuring one known or questioned recording."""

from dataclasses import dataclass, replace
from functools import partial

from spoofkit.caches import cache_per_command
from spoofkit.dsp.signal_quality import SAMPLE_RATE, compute_spectrogram
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import DataDir, Utterance
from spoofkit.models.loading import ModelReference
from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.pretrained_weights import is_published
from spoofkit.runtime.job import Job
from spoofkit.verdicts.check_recordings import check_recordings
from spoofkit.verdicts.comparison.findings import CheckOutcome, CheckResult, ExaminedRecording
from spoofkit.verdicts.comparison.selected_audio import SelectedAudio, open_selected_audio
from spoofkit.verdicts.comparison.selection import SelectedRecording
from spoofkit.verdicts.comparison.shift_correction import ShiftCandidate, list_shift_candidates, undo_shift
from spoofkit.verdicts.comparison.speaker_clusters import cluster_speakers
from spoofkit.verdicts.comparison.time_ranges import subtract_ranges
from spoofkit.verdicts.findings import Finding
from spoofkit.verification.speaker_windows import embed_windows
from spoofkit.verification.verifier_system import VerifierSystem, load_verifier_system
from spoofkit.verification.verifiers.verifier_system import AnalysedRecording


@dataclass(frozen=True)
class ModelNames:
    """The calibrated systems of a comparison: the `verifier`, and the detectors of `synthesis` and `pitch_shift`."""

    verifier: str = "voice"
    synthesis: str = "general"
    pitch_shift: str = "pitch-shift"


@dataclass(frozen=True)
class Examination:
    """A `recording`, the verifier's `analysis` of it, and that of each voice if it seems to hold several speakers."""

    recording: ExaminedRecording
    analysis: AnalysedRecording
    cluster_analyses: list[AnalysedRecording]


@dataclass(frozen=True)
class QuestionedExamination(Examination):
    """Adds the two checks and, if a pitch shift is detected or suspected, an analysis after undoing each candidate."""

    synthesis_check: CheckResult
    pitch_shift_check: CheckResult
    shift_candidates: list[ShiftCandidate]
    corrected_analyses: list[AnalysedRecording]


def load_cached_verifier(name: str) -> VerifierSystem:
    """Return the verifier system `name`, which each process reads once unless its file changes."""
    if is_published(name):  # It is refused as uncalibrated, before a reference to it would download it.
        return load_verifier_system(name)
    return _load_referenced_verifier(ModelReference.from_name(name))


@cache_per_command(max_size=1)
def _load_referenced_verifier(reference: ModelReference) -> VerifierSystem:
    return load_verifier_system(reference.name)


@dataclass(frozen=True)
class ExaminationTask:
    """Applies `models` to audio that is read with `audio_options`. `with_spectrograms` adds what the report draws."""

    models: ModelNames
    audio_options: AudioOptions
    device: DeviceOptions
    with_spectrograms: bool

    def examine_known(self, _utterance: Utterance, selected: SelectedRecording) -> Examination:
        """Measure the known recording `selected`."""
        with open_selected_audio(selected, self.audio_options) as audio:
            return self._examine_audio(audio, None)

    def examine_questioned(self, _utterance: Utterance, selected: SelectedRecording) -> QuestionedExamination:
        """Check and measure the questioned recording `selected`."""
        with open_selected_audio(selected, self.audio_options) as audio:
            synthesis_check = self._run_check(self.models.synthesis, audio)
            shift_check = self._run_check(self.models.pitch_shift, audio)
            candidates = []
            if shift_check.shift and shift_check.outcome in (CheckOutcome.DETECTED, CheckOutcome.SUSPECTED):
                candidates = list_shift_candidates(shift_check.shift)
            is_shifted = bool(candidates) and shift_check.outcome is CheckOutcome.DETECTED
            examination = self._examine_audio(audio, candidates[0].semitones if is_shifted else None)
            corrected_analyses = [self._analyse_voice(audio, candidate.semitones) for candidate in candidates]
        return QuestionedExamination(
            recording=examination.recording,
            analysis=examination.analysis,
            cluster_analyses=examination.cluster_analyses,
            synthesis_check=synthesis_check,
            pitch_shift_check=shift_check,
            shift_candidates=candidates,
            corrected_analyses=corrected_analyses,
        )

    def _examine_audio(self, audio: SelectedAudio, semitones: float | None) -> Examination:
        """A shift of `semitones` is undone in the analyses of the clusters only."""
        selected = audio.selected
        analysis = self._analyse_voice(audio, None)
        clusters = cluster_speakers(embed_windows(audio.open_recording().open_with_upsampling), selected.time_ranges)
        cluster_analyses = []
        if clusters.has_several_speakers:
            second_ranges = list(clusters.second_speaker_ranges)
            for ranges in filter(None, (subtract_ranges(selected.time_ranges, second_ranges), second_ranges)):
                with open_selected_audio(replace(selected, time_ranges=ranges), self.audio_options) as cluster_audio:
                    cluster_analyses.append(self._analyse_voice(cluster_audio, semitones))
        spectrogram = None
        if self.with_spectrograms:
            duration = audio.description.duration
            complete_utterance = audio.selected.utterance._replace(start=0.0, end=duration)
            options = AudioOptions(audio.selected.channel, True, self.audio_options.allow_pipes)
            spectrogram = compute_spectrogram(AudioStream(complete_utterance, SAMPLE_RATE, options), duration)
        recording = ExaminedRecording(audio.selected, audio.description, analysis.conditions, clusters, spectrogram)
        return Examination(recording, analysis, cluster_analyses)

    def _run_check(self, system_name: str, audio: SelectedAudio) -> CheckResult:
        job = Job(audio_options=audio.options, device_options=self.device)
        [finding] = check_recordings(system_name, DataDir([audio.utterance]), job)
        assert isinstance(finding, Finding)
        stretches = [part for item in finding.stretches for part in audio.map_to_recording(item.start, item.end)]
        return CheckResult(
            finding.verdict,
            finding.llr,
            finding.list_reasons(),
            stretches,
            finding.analysis.shift,
            finding.to_dict(),
        )

    def _analyse_voice(self, audio: SelectedAudio, semitones: float | None) -> AnalysedRecording:
        read_samples: SampleReader = audio.open_recording().open_with_upsampling
        if semitones is not None:
            read_samples = partial(undo_shift, read_samples, semitones)
        verifier = load_cached_verifier(self.models.verifier)
        return verifier.analyse_recording(read_samples, audio.utterance.id, self.device)
