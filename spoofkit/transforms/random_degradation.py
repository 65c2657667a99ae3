"""A random chain of the degradations that recordings undergo. Training applies it to both classes alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.dsp import nonspeech
from spoofkit.dsp.effects import apply_equaliser, convolve_response
from spoofkit.dsp.noise import read_looped_samples
from spoofkit.dsp.resampling import resample_blocks
from spoofkit.transforms.base import Transform
from spoofkit.transforms.codecs import AacCodec, G711Codec, G722Codec, GsmCodec, Mp3Codec, OpusCodec
from spoofkit.transforms.effects import Clipper, Compressor, Echo, SpectralDenoiser
from spoofkit.transforms.stream import Audio

# Each entry is a relative frequency, and the variants of one codec to draw from.
_CODEC_GROUPS: Sequence[tuple[int, Sequence[Transform]]] = (
    (6, [OpusCodec(kbps=kbps) for kbps in (8, 10, 12, 14, 16, 20, 24, 32)]),
    (3, [AacCodec(kbps=kbps) for kbps in (20, 24, 32, 48, 64)]),
    (4, [Mp3Codec(kbps=kbps) for kbps in (24, 32, 48, 64, 96)]),
    (2, [GsmCodec()]),
    (3, [G711Codec(law="mu"), G711Codec(law="a")]),
    (1, [G722Codec()]),
)
_STAGE_PROBABILITIES = {
    "speed": 0.3,
    "room": 0.22,
    "echo": 0.1,
    "device": 0.12,
    "equaliser": 0.35,
    "noise": 0.4,
    "denoiser": 0.18,
    "compressor": 0.15,
    "clipping": 0.06,
    "codec": 0.5,
}
_NONSPEECH_PROBABILITIES = {"recording": 0.35, "noise": 0.3, "music": 0.28, "siren": 0.07}
_EQUALISER_BANDS = 16
_LOW_PASS_PROBABILITY = 0.25
_STOP_BAND_DB = 70
_MIN_LEVEL = 1e-12


@dataclass(frozen=True)
class Acoustics:
    """Recordings to degrade with, all at the rate of the speech. Any of the lists may be empty.

    Attributes
    ----------
    rooms, devices : sequence of ndarray
        Impulse responses of rooms, and of loudspeakers or microphones.
    noises : sequence of ndarray
        Background sounds without intelligible speech.
    """

    rooms: Sequence[Samples] = ()
    devices: Sequence[Samples] = ()
    noises: Sequence[Samples] = ()


def degrade_randomly(samples: Samples, rate: int, acoustics: Acoustics, rng: np.random.Generator) -> Samples:
    """Return `samples` after a random subset of ten stages, in the order of a real recording chain.

    The stages are a change of speed, a room, an echo, a loudspeaker or microphone, an equaliser, noise or music, a
    denoiser, a compressor, clipping and a codec. Only the change of speed alters the number of samples.
    """
    stages = {name for name, probability in _STAGE_PROBABILITIES.items() if rng.random() < probability}
    if "speed" in stages:
        samples = np.concatenate(list(resample_blocks([samples], round(rate * rng.uniform(0.88, 1.12), -1), rate)))
    if "room" in stages and acoustics.rooms:
        reverberant = _convolve_random_response(samples, acoustics.rooms, rng)
        samples = samples + np.float32(rng.uniform(0.1, 1)) * (reverberant - samples)
    if "echo" in stages:
        samples = apply_transform(Echo(ms=10 * 30 ** rng.random(), gain=rng.uniform(0.1, 0.6)), samples, rate)
    if "device" in stages and acoustics.devices:
        samples = _convolve_random_response(samples, acoustics.devices, rng)
    if "equaliser" in stages:
        gains_db = np.cumsum(rng.normal(0, rng.uniform(1, 4), _EQUALISER_BANDS))
        if rng.random() < _LOW_PASS_PROBABILITY:  # the cut-off is at half of the Nyquist frequency or above
            gains_db[rng.integers(_EQUALISER_BANDS // 2, _EQUALISER_BANDS) :] -= _STOP_BAND_DB
        samples = apply_equaliser(samples, gains_db)
    if "noise" in stages:
        noise = _match_level(sample_nonspeech(len(samples), rate, acoustics, rng), samples)
        samples = samples + np.float32(10 ** (-rng.uniform(8, 45) / 20)) * noise
    if "denoiser" in stages:
        samples = apply_transform(SpectralDenoiser(db=rng.uniform(6, 35)), samples, rate)
    if "compressor" in stages:
        samples = apply_transform(Compressor(ratio=rng.uniform(1.5, 6), threshold=rng.uniform(-15, 0)), samples, rate)
    if "clipping" in stages:
        samples = apply_transform(Clipper(db=rng.uniform(1, 10)), samples, rate)
    samples = scale_to_peak(samples, 10 ** (-rng.uniform(1, 22) / 20))
    if "codec" in stages:
        frequencies = np.array([frequency for frequency, _ in _CODEC_GROUPS])
        _, variants = _CODEC_GROUPS[rng.choice(len(_CODEC_GROUPS), p=frequencies / frequencies.sum())]
        samples = apply_transform(choose_item(variants, rng), samples, rate)
    return samples


def sample_nonspeech(sample_count: int, rate: int, acoustics: Acoustics, rng: np.random.Generator) -> Samples:
    """Return `sample_count` samples of a noise recording, synthetic noise, music or a siren."""
    kind = rng.choice(list(_NONSPEECH_PROBABILITIES), p=list(_NONSPEECH_PROBABILITIES.values()))
    if kind == "recording" and acoustics.noises:
        recording = choose_item(acoustics.noises, rng)
        return read_looped_samples(recording, int(rng.integers(len(recording))), sample_count)
    if kind == "music":
        return nonspeech.synthesise_music(sample_count, rate, rng)
    if kind == "siren":
        return nonspeech.synthesise_siren(sample_count, rate, rng)
    return nonspeech.synthesise_noise(sample_count, rng)


def choose_item[T](items: Sequence[T], rng: np.random.Generator) -> T:
    """Return one of `items` at random."""
    return items[int(rng.integers(len(items)))]


def apply_transform(transform: Transform, samples: Samples, rate: int) -> Samples:
    """Return `samples`, which are at `rate` Hz, after a `transform` that draws nothing at random."""
    return np.concatenate(list(transform(Audio([samples], rate), "").blocks), dtype=np.float32)


def scale_to_peak(samples: Samples, peak: float) -> Samples:
    """Return `samples` with the largest magnitude `peak`. Digital silence stays silent."""
    return samples * np.float32(peak / (float(np.abs(samples).max(initial=0)) + _MIN_LEVEL))


def _convolve_random_response(samples: Samples, responses: Sequence[Samples], rng: np.random.Generator) -> Samples:
    response = choose_item(responses, rng)
    return _match_level(np.concatenate(list(convolve_response([samples], response))), samples)


def _match_level(samples: Samples, reference: Samples) -> Samples:
    return samples * np.float32(reference.std() / (samples.std() + _MIN_LEVEL))
