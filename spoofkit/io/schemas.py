"""The header names of each list type.

A schema has one entry per column, and an entry holds that column's accepted names, the most specific first. Names are
compared without regard to letter case, spaces and punctuation.
"""

import re
from collections.abc import Sequence

type Schema = Sequence[Sequence[str]]


def _add_suffixes(*stems: str, suffixes: Sequence[str] = ("", "_id", "_name")) -> tuple[str, ...]:
    return tuple(stem + suffix for stem in stems for suffix in suffixes)


_FILE_SUFFIXES = ("", "_id", "_utt", "_file", "_path", "_wav", "_audio", "_speaker", "_spk")

PATH_NAMES = (
    *("path", "file_path", "wav_path", "audio_path", "full_path", "location"),
    *("wav", "audio", "wav_file", "audio_file", "file", "file_name"),
)
EXPLICIT_UTTERANCE_NAMES = _add_suffixes("utt", "utterance")
"""Names that identify a header by themselves, since no recording is likely to have one as its id."""

UTTERANCE_NAMES = (
    *EXPLICIT_UTTERANCE_NAMES,
    *("file_name", "audio_file_name", "flac_file_name", "file", "file_id"),
    *_add_suffixes("test", suffixes=_FILE_SUFFIXES),
    *("utt2", "file2", "path2", "wav2", "audio2", "trial_anon", "evaluation_file_id"),
    *_add_suffixes("segment", "trial", "recording", "clip", "audio"),
    *("id", "name", "utts", "utterances", *PATH_NAMES),
    *("fname", "wav_name", "wav_id", *_add_suffixes("sample")),
)
ENROLMENT_NAMES = (
    *_add_suffixes("enrol", "enroll", "enrolment", "enrollment", suffixes=_FILE_SUFFIXES),
    *("utt1", "file1", "path1", "wav1", "audio1", "tar_spk_anon"),
)
TALKER_NAMES = (*_add_suffixes("spk", "speaker", "talker"), "client_id")
MODEL_NAMES = ("model", "model_id")
"""Names of the enrolled speaker in a verification list, but of the generator in a list of fakes."""

SPEAKER_NAMES = (*ENROLMENT_NAMES, *TALKER_NAMES, *MODEL_NAMES)
ATTACK_NAMES = ("attack", "attack_id", "attack_label", "attack_type", "system", "system_id", "disguise", "source")
LABEL_NAMES = (
    *("asv_label", "true_label", "ground_truth", "truth", "y_true", "label", "key", "cm_label"),
    *("target_type", "class", "class_name", "label_name"),
)
SCORE_NAMES = ("score", "scores", "llr", "log_likelihood_ratio")
TANDEM_SCORE_NAMES = ("sasv_score", "cm_score", "asv_score")

FLAG_LABELS = {
    **dict.fromkeys(("is_bonafide", "is_genuine", "is_real", "bonafide", "genuine", "real"), ("bonafide", "spoof")),
    **dict.fromkeys(("is_spoof", "is_spoofed", "is_fake", "spoof", "spoofed", "fake"), ("spoof", "bonafide")),
    **dict.fromkeys(("is_target", "same_speaker", "is_same_speaker"), ("target", "nontarget")),
}
"""For each name of a Boolean column that states its meaning, the labels of a true and of a false cell."""

FLAG_COLUMN_NAMES = (*FLAG_LABELS, *LABEL_NAMES, "target")
"""The names under which a Boolean column is a label, whether or not they state its meaning."""

FLAG_VALUES = {
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "-1", "false", "no"), False),
}
"""The lower-case spellings of a Boolean cell."""

PREDICTION_NAME = re.compile(r"pred|decision|verdict|hyp|guess|output|result|estimated|detected")
"""Matches within the name of a column that holds a system's output, which is never the true label."""

MEASUREMENT_NAME = re.compile(r"(^|_)(dur|duration|length|seconds|start|end|stop|snr|rate|size|age|threshold)($|_)")
"""Matches within the name of a numeric column that is not a score."""

TRIAL_SCHEMA: Schema = (
    UTTERANCE_NAMES,
    SPEAKER_NAMES,
    ATTACK_NAMES,
    (*LABEL_NAMES, *FLAG_LABELS),
    (*SCORE_NAMES, *TANDEM_SCORE_NAMES),
)
"""Keys, score files and trial lists. A header need not name all of these columns."""

WAV_SCP_SCHEMA: Schema = (UTTERANCE_NAMES, PATH_NAMES)
SEGMENTS_SCHEMA: Schema = (
    UTTERANCE_NAMES,
    ("recording", "recording_id", "reco", "reco_id", "rec", "rec_id", "file", "wav"),
    _add_suffixes("start", "begin", suffixes=("", "_time", "_s", "_seconds")),
    _add_suffixes("end", "stop", suffixes=("", "_time", "_s", "_seconds")),
)
UTT2SPK_SCHEMA: Schema = (UTTERANCE_NAMES, SPEAKER_NAMES)
SPK2UTT_SCHEMA: Schema = (SPEAKER_NAMES, UTTERANCE_NAMES)
MAPPING_SCHEMA: Schema = (
    (*UTTERANCE_NAMES, *SPEAKER_NAMES),
    ("value", "dur", "duration", "rec", "reco", *LABEL_NAMES, *ATTACK_NAMES, *SPEAKER_NAMES, *UTTERANCE_NAMES),
)
"""Any list of an id and a value."""
