"""The copies of a recording on which a windowed detector is trained, calibrated and tested for robustness."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp.copy_synthesis import VOCODERS
from spoofkit.dsp.speech_windows import FRAME_SIZE, RATE, find_speech_frames
from spoofkit.transforms.codecs import AacCodec, G711Codec, GsmCodec, OpusCodec
from spoofkit.transforms.random_degradation import (
    Acoustics,
    apply_transform,
    choose_item,
    degrade_randomly,
    sample_nonspeech,
    scale_to_peak,
)

UNALTERED = "unaltered"
UNALTERED_COPIES = (UNALTERED, "short")
DEGRADED_COPIES = ("degraded", "short-degraded")
CODED_COPIES = ("telephone", "voice-note")
VOCODED = "vocoded"
NONSPEECH = "nonspeech"

_MAX_SPEECH_FRAMES = 300
_MARGIN_FRAMES = 10
_SHORT_SECONDS = (0.7, 2.2)
_SILENCE_SIZES = (24100, 32000)  # the first is no multiple of the frame size
_SHORT_PROBABILITY = 0.25
_TREATMENT_PROBABILITY = 0.06
_VOCODING_PROBABILITY = 0.12
_NONSPEECH_PROBABILITY = 0.12
_CODING_PROBABILITY = 0.45
_CODED_SIZE = 4 * RATE
_TELEPHONE_CODECS = (GsmCodec(), GsmCodec(), GsmCodec(), G711Codec(), OpusCodec(kbps=8))
_VOICE_NOTE_CODECS = tuple(OpusCodec(kbps=kbps) for kbps in (12, 14, 16, 20))
_VOCODER_NAMES = ("pulses", "griffin-lim")
_VOCODED_SIZE = 3 * RATE
_NONSPEECH_SIZE = 2 * RATE
_GENERATED_PEAK = 0.5


def apply_filter(description: str, samples: Samples) -> Samples:
    """Return `samples`, which are at `RATE`, after the FFmpeg filter `description`, `NAME=ARGUMENTS`."""
    import av
    import av.filter

    graph = av.filter.Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_abuffer(format="flt", sample_rate=RATE, layout="mono", time_base=Fraction(1, RATE)),
        graph.add(*description.split("=", 1)),
        graph.add("aformat", f"sample_fmts=flt:sample_rates={RATE}:channel_layouts=mono"),
        graph.add("abuffersink"),
    ).configure()
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), format="flt", layout="mono")
    frame.sample_rate = RATE
    frame.pts = 0
    graph.push(frame)
    graph.push(None)
    blocks = []
    while True:
        try:
            blocks.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(blocks, dtype=np.float32)


def _normalise_and_encode(samples: Samples) -> Samples:
    return apply_transform(AacCodec(kbps=48), apply_filter("loudnorm=I=-16", samples), RATE)


TREATMENTS: Mapping[str, Callable[[Samples], Samples]] = {
    "opus-14": partial(apply_transform, OpusCodec(kbps=14), rate=RATE),
    "g711": partial(apply_transform, G711Codec(), rate=RATE),
    "gsm": partial(apply_transform, GsmCodec(), rate=RATE),
    "loudness+aac": _normalise_and_encode,
    "denoising": partial(apply_filter, "afftdn=nr=20:nf=-35"),
    "echo": partial(apply_filter, "aecho=0.8:0.88:60:0.4"),
    "silence": partial(np.pad, pad_width=_SILENCE_SIZES),
}
"""The fixed conditions of the robustness test. The effects are FFmpeg's, and not those that training applies."""


def cut_initial_speech(samples: Samples) -> Samples:
    """Return the part of `samples`, which are at `RATE`, that holds their first 6 s of speech; empty if there is none.

    Training and validation use only this part, so that long recordings do not dominate.
    """
    speech_frames = find_speech_frames([samples])[:_MAX_SPEECH_FRAMES]
    if len(speech_frames) == 0:
        return samples[:0]
    start = max(0, speech_frames[0] - _MARGIN_FRAMES) * FRAME_SIZE
    return samples[start : (speech_frames[-1] + 1) * FRAME_SIZE]


def create_copies(
    samples: Samples, is_bonafide: bool, acoustics: Acoustics, rng: np.random.Generator
) -> dict[str, Samples]:
    """Return copies of the speech `samples` by name: as it is, degraded, and others at random.

    Those are short crops, the `TREATMENTS`, a vocoded copy of bona fide speech, and a sound without speech.
    """
    degraded = degrade_randomly(samples, RATE, acoustics, rng)
    copies = {UNALTERED: samples, DEGRADED_COPIES[0]: degraded}
    for name, copy in ((UNALTERED_COPIES[1], samples), (DEGRADED_COPIES[1], degraded)):
        if rng.random() < _SHORT_PROBABILITY:
            copies[name] = crop_randomly(copy, rng)
    for name, apply_treatment in TREATMENTS.items():
        if rng.random() < _TREATMENT_PROBABILITY:
            copies[name] = apply_treatment(samples)
    generated = {}
    if is_bonafide and len(samples) >= RATE and rng.random() < _VOCODING_PROBABILITY:
        generated[VOCODED] = VOCODERS[choose_item(_VOCODER_NAMES, rng)](samples[:_VOCODED_SIZE], rng)
    if rng.random() < _NONSPEECH_PROBABILITY:
        generated[NONSPEECH] = sample_nonspeech(_NONSPEECH_SIZE, RATE, acoustics, rng)
    for name, sound in generated.items():
        copy = scale_to_peak(sound.astype(np.float32), _GENERATED_PEAK)
        copies[name] = degrade_randomly(copy, RATE, acoustics, rng) if rng.integers(2) else copy
    return copies


def create_coded_copies(samples: Samples, rng: np.random.Generator) -> dict[str, Samples]:
    """Return none, one or both of `CODED_COPIES`: the last 4 s of `samples` after a low-rate codec and nothing else."""
    return {
        name: apply_transform(choose_item(codecs, rng), samples[-_CODED_SIZE:], RATE)
        for name, codecs in zip(CODED_COPIES, (_TELEPHONE_CODECS, _VOICE_NOTE_CODECS), strict=True)
        if rng.random() < _CODING_PROBABILITY
    }


def crop_randomly(samples: Samples, rng: np.random.Generator) -> Samples:
    """Return 0.7 to 2.2 s of `samples`, which are at `RATE`."""
    crop_size = int(RATE * np.exp(rng.uniform(*np.log(_SHORT_SECONDS))))
    start = rng.integers(max(0, len(samples) - crop_size) + 1)
    return samples[start : start + crop_size]
