"""The labels and the audio of a data directory that calibrates or validates a verifier."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.filter_presets import apply_frequency_response
from spoofkit.dsp.speech_extent import slice_blocks
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.extraction.recording_source import RecordingSource
from spoofkit.io.audio import Recording
from spoofkit.io.datadir import DataDir
from spoofkit.io.mappings import read_mapping
from spoofkit.io.provenance import LINEAGE_COLUMN, UNKNOWN, identify_utterance
from spoofkit.labels import LABELS, SPOOF, normalise_label
from spoofkit.seeding import create_rng
from spoofkit.transforms.codecs import GsmCodec
from spoofkit.transforms.stream import Audio

GENDER_LIST = "spk2gender"

_TELEPHONE_LINE = {0: -40, 150: -25, 300: 0, 3400: 0, 3700: -40}  # gains in dB by frequency in Hz
_NOISE_CORNER_HZ = 300
_SNR_RANGE_DB = (8, 25)


class SpeakerLabels(NamedTuple):
    """The labels of the genuine utterances, by utterance id.

    Attributes
    ----------
    speaker_indices : mapping of str to int
        The index of each utterance's speaker among the sorted speaker ids.
    sessions : mapping of str to str
        From `utt2session`; without that list, the recording that the utterance is cut or copied from.
    genders : mapping of str to str
        From `spk2gender`, as one lower-case letter; without that list, empty strings.
    has_sessions, has_genders : bool
        Whether those lists exist.
    """

    speaker_indices: Mapping[str, int]
    sessions: Mapping[str, str]
    genders: Mapping[str, str]
    has_sessions: bool
    has_genders: bool

    def sample_utterances(self, max_count: int, seed: int) -> list[str]:
        """Return at most `max_count` sorted ids, spread evenly over the speakers and over each one's sessions."""
        utterance_ids = sorted(self.speaker_indices)
        create_rng(seed, "verifier recordings").shuffle(utterance_ids)
        for groups in (
            {id_: (self.speaker_indices[id_], self.sessions[id_]) for id_ in utterance_ids},
            self.speaker_indices,
        ):
            counts = Counter[object]()
            ranks = {}
            for utterance_id in utterance_ids:
                ranks[utterance_id] = counts[groups[utterance_id]]
                counts[groups[utterance_id]] += 1
            utterance_ids.sort(key=ranks.__getitem__)
        return sorted(utterance_ids[:max_count])


def read_speaker_labels(recordings: RecordingSource) -> SpeakerLabels:
    """Return the labels of `recordings`, without the utterances that are labelled as spoofed.

    Raises
    ------
    DataError
        If no speaker is named, or if `utt2session` or `spk2gender` is incomplete.
    """
    columns = recordings.data.columns
    utterances = [
        utterance
        for utterance in recordings.data.utterances
        if identify_utterance(utterance.id, UNKNOWN, columns).speaker != UNKNOWN
        and not is_spoofed(utterance.id, recordings.data)
    ]
    if not utterances:
        raise DataError(
            f"{recordings.path}: names no speaker of genuine speech; give a data directory with `utt speaker` lines in "
            "utt2spk"
        )
    speakers = {utterance.id: columns["spk"][utterance.id] for utterance in utterances}
    index_by_speaker = {speaker: index for index, speaker in enumerate(sorted(set(speakers.values())))}
    lineages = columns.get(LINEAGE_COLUMN, {})
    sessions = columns.get("session") or {item.id: lineages.get(item.id, item.source) for item in utterances}
    gender_path = os.path.join(recordings.path, GENDER_LIST)
    has_genders = os.path.isfile(gender_path)
    genders = read_mapping(gender_path) if has_genders else dict.fromkeys(index_by_speaker, "")
    for list_name, missing_ids in (
        ("utt2session", speakers.keys() - sessions.keys()),
        (GENDER_LIST, index_by_speaker.keys() - genders.keys()),
    ):
        if missing_ids:
            raise DataError(
                f"{recordings.path}: {list_name} lacks {format_truncated_list(sorted(missing_ids))}; add them"
            )
    return SpeakerLabels(
        {utterance_id: index_by_speaker[speaker] for utterance_id, speaker in speakers.items()},
        sessions,
        {utterance_id: genders[speaker][:1].lower() for utterance_id, speaker in speakers.items()},
        "session" in columns,
        has_genders,
    )


def is_spoofed(utterance_id: str, data: DataDir) -> bool:
    """Return whether the `utt2label` of `data` calls the utterance spoofed or disguised."""
    return LABELS.get(normalise_label(data.columns.get("label", {}).get(utterance_id, ""))) == SPOOF


def read_first_samples(recording: Recording, seconds: float) -> Samples:
    """Return at most the first `seconds` of `recording`, at its native rate."""
    stream = recording.open_with_upsampling(None)
    return np.concatenate([np.empty(0, np.float32), *slice_blocks(stream, 0, round(seconds * stream.rate))])


def simulate_degradation(samples: Samples, rate: int, is_narrowband: bool, rng: np.random.Generator) -> Samples:
    """Return `samples` with coloured noise, with that noise and GSM, or through a telephone line and GSM.

    `rng` draws one of the three. If the input `is_narrowband`, noise is always followed by GSM, so that it stays so.
    """
    degradation = rng.choice(("noise", "coded noise", "telephone"))
    if degradation == "telephone":
        return simulate_gsm(np.concatenate(list(apply_frequency_response([samples], rate, _TELEPHONE_LINE))), rate)
    frequencies = np.fft.rfftfreq(len(samples), 1 / rate)
    gains = (1 + frequencies / _NOISE_CORNER_HZ) ** -rng.uniform(0, 1)  # from white to -6 dB per octave
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(samples))) * gains, len(samples))
    noise *= samples.std() / noise.std() * 10 ** (-rng.uniform(*_SNR_RANGE_DB) / 20)
    noisy_samples = (samples + noise).astype(np.float32)
    return simulate_gsm(noisy_samples, rate) if is_narrowband or degradation == "coded noise" else noisy_samples


def simulate_gsm(samples: Samples, rate: int) -> Samples:
    """Return `samples` at `rate` Hz after the GSM full-rate codec, at the same rate and length."""
    return np.concatenate(list(GsmCodec()(Audio([samples], rate), "").blocks))
