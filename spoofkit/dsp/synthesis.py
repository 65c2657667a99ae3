"""A source-filter synthesiser of random syllables, and vocoders that resynthesise its output with artefacts."""

from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.dsp.filterbanks import convert_hz_to_mel, create_triangular_filters
from spoofkit.dsp.stft import OVERLAP_FACTOR, ComplexArray, compute_stft, invert_stft

SAMPLE_RATE = 16000
_FFT_SIZE = 512
HOP_SIZE = _FFT_SIZE // OVERLAP_FACTOR
_BIN_FREQUENCIES = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
_VOWEL_FORMANTS_HZ = np.array(
    [(730, 1090, 2440), (530, 1840, 2480), (270, 2290, 3010), (570, 840, 2410), (300, 870, 2240)]
)
_UPPER_FORMANTS_HZ = (3400, 4400, 5500, 6500)
_BANDWIDTHS_HZ = np.array((80, 100, 140, 200, 280, 350, 450))
_MIN_PITCH_HZ = 95
_PITCH_RANGE_RATIO = 2.4
_MIN_FORMANT_SCALE = 0.92
_FORMANT_SCALE_RANGE = 0.2
_FORMANT_SCALE_DEVIATION = 0.03
_ASPIRATION_RANGE = (0.03, 0.1)
_PHONES_PER_SECOND = 9
_VOWEL, _FRICATIVE, _PAUSE = range(3)
_PHONE_CLASS_PRIORS = (0.72, 0.18, 0.1)
_FORMANT_DEVIATION = 0.04
_INTONATION_DEVIATION = 0.06
_DECLINATION_RANGE = (1.08, 0.92)
_JITTER_DEVIATION = 0.01
_TILT_CUTOFF_HZ = 250
_FRICATION_GAIN = 0.3
_FRICATION_CENTRE_HZ = 5000
_FRICATION_WIDTH_HZ = 1500
_NOISE_FLOOR = 0.004
_MIN_VOICING = 0.05
_ENVELOPE_BAND_COUNT = 24
_GRIFFIN_LIM_BAND_COUNT = 64
_GRIFFIN_LIM_ITERATIONS = 8
_WARP_FACTOR_RANGE = (0.85, 0.95)
_MAGNITUDE_FLOOR = 1e-12
_ENVELOPE_FLOOR = 1e-9
_PHASE_OFFSET = 1e-7  # This avoids 0 / 0 in the Dirichlet kernel.


class Voice(NamedTuple):
    """A synthetic speaker: mean pitch in Hz, a factor on the formant frequencies, and the aspiration noise gain."""

    pitch: float
    formant_scale: float
    aspiration: float

    @staticmethod
    def sample_voice(rng: np.random.Generator) -> Voice:
        """Draw a voice with log-uniform pitch and a formant scale that increases with the pitch."""
        pitch_quantile = rng.random()
        pitch = _MIN_PITCH_HZ * _PITCH_RANGE_RATIO**pitch_quantile
        mean_scale = _MIN_FORMANT_SCALE + _FORMANT_SCALE_RANGE * pitch_quantile
        return Voice(pitch, mean_scale + rng.normal(0, _FORMANT_SCALE_DEVIATION), rng.uniform(*_ASPIRATION_RANGE))


class Speech(NamedTuple):
    """A waveform, with its pitch in Hz and its degree of voicing from 0 to 1 for each frame of `HOP_SIZE` samples."""

    samples: FloatArray
    pitch: FloatArray
    voicing: FloatArray | BoolArray


def _compute_resonator_response(frequencies: FloatArray, bandwidths: IndexArray) -> ComplexArray:
    """Return the response of cascaded two-pole resonators with unit DC gain, shape (frame_count, bin_count)."""
    poles = np.exp((2j * frequencies - bandwidths) * np.pi / SAMPLE_RATE)
    delays = np.exp(-2j * np.pi * np.outer((0, 1, 2), _BIN_FREQUENCIES) / SAMPLE_RATE)
    denominator = np.ones((len(poles), len(_BIN_FREQUENCIES)), complex)
    for pole in poles.T:
        denominator *= np.column_stack((np.ones(len(pole)), -2 * pole.real, np.abs(pole) ** 2)) @ delays
    response: ComplexArray = (np.abs(1 - poles) ** 2).prod(axis=1, keepdims=True) / denominator
    return response


def synthesise_speech(voice: Voice, seconds: float, rng: np.random.Generator) -> Speech:
    """Synthesise `seconds` of random vowels, fricatives and pauses in `voice`, with approximately unit variance."""
    frame_count = int(seconds * SAMPLE_RATE) // HOP_SIZE + 1
    sample_count = (frame_count - 1) * HOP_SIZE
    frame_indices = np.arange(frame_count)
    knots = np.linspace(0, frame_count, int(seconds * _PHONES_PER_SECOND))
    phone_classes = rng.choice(len(_PHONE_CLASS_PRIORS), len(knots), p=_PHONE_CLASS_PRIORS)
    phone_classes[[0, -1]] = _PAUSE
    phone_classes[1] = _VOWEL
    voicing, frication = (
        np.interp(frame_indices, knots, phone_classes == phone_class) ** 2 for phone_class in (_VOWEL, _FRICATIVE)
    )
    vowels = _VOWEL_FORMANTS_HZ[rng.integers(len(_VOWEL_FORMANTS_HZ), size=len(knots))] * rng.normal(
        1, _FORMANT_DEVIATION, (len(knots), _VOWEL_FORMANTS_HZ.shape[1])
    )
    tracks = [np.interp(frame_indices, knots, track) for track in vowels.T] + [
        np.full(frame_count, formant) for formant in _UPPER_FORMANTS_HZ
    ]
    pitch = (
        voice.pitch
        * np.interp(frame_indices, knots, rng.normal(1, _INTONATION_DEVIATION, len(knots)))
        * np.linspace(*_DECLINATION_RANGE, frame_count)
    )

    glottal_source = compute_stft(
        _generate_pulse_train(pitch * rng.normal(1, _JITTER_DEVIATION, frame_count), sample_count), _FFT_SIZE
    )
    aspiration, frication_noise = (compute_stft(rng.standard_normal(sample_count), _FFT_SIZE) for _ in range(2))
    tilt = 1 / (1 + 1j * _BIN_FREQUENCIES / _TILT_CUTOFF_HZ)
    tract_response = _compute_resonator_response(np.column_stack(tracks) * voice.formant_scale, _BANDWIDTHS_HZ)
    spectra = voicing[:, None] * (glottal_source + voice.aspiration * aspiration) * tilt * tract_response
    spectra += (
        _FRICATION_GAIN
        * frication[:, None]
        * frication_noise
        * np.exp(-(((_BIN_FREQUENCIES - _FRICATION_CENTRE_HZ * voice.formant_scale) / _FRICATION_WIDTH_HZ) ** 2))
    )
    samples = invert_stft(spectra, sample_count)
    return Speech(samples / samples.std() + _NOISE_FLOOR * rng.standard_normal(sample_count), pitch, voicing)


def run_pulse_vocoder(speech: Speech, rng: np.random.Generator) -> FloatArray:
    """Resynthesise `speech` from its mel envelope, excited by a pulse train if voiced and by noise otherwise."""
    sample_count = len(speech.samples)
    pulses = compute_stft(_generate_pulse_train(speech.pitch, sample_count), _FFT_SIZE)
    noise = compute_stft(rng.standard_normal(sample_count), _FFT_SIZE)
    excitation: ComplexArray = np.where(speech.voicing[:, None] > _MIN_VOICING, pulses, noise)
    spectra: ComplexArray = np.multiply(excitation, _compute_mel_envelope(speech, _ENVELOPE_BAND_COUNT))
    return invert_stft(spectra, sample_count)


def run_griffin_lim(speech: Speech, rng: np.random.Generator) -> FloatArray:
    """Resynthesise `speech` from its mel spectrogram by the phase reconstruction of Griffin and Lim (1984)."""
    magnitudes = _compute_mel_envelope(speech, _GRIFFIN_LIM_BAND_COUNT)
    samples: FloatArray = rng.standard_normal(len(speech.samples))
    for _ in range(_GRIFFIN_LIM_ITERATIONS):
        spectra = compute_stft(samples, _FFT_SIZE)
        samples = invert_stft(magnitudes * spectra / (np.abs(spectra) + _MAGNITUDE_FLOOR), len(samples))
    return samples


def warp_envelope(speech: Speech, rng: np.random.Generator) -> FloatArray:
    """Stretch the spectral envelope of `speech` by a random factor and keep its excitation, as in voice conversion."""
    envelope = _compute_mel_envelope(speech, _ENVELOPE_BAND_COUNT) + _ENVELOPE_FLOOR
    source_bins = np.arange(len(_BIN_FREQUENCIES)) * rng.uniform(*_WARP_FACTOR_RANGE)
    stretched = envelope[:, source_bins.astype(int)]
    return invert_stft(compute_stft(speech.samples, _FFT_SIZE) * stretched / envelope, len(speech.samples))


def _generate_pulse_train(pitch: FloatArray, sample_count: int) -> FloatArray:
    """Return equal-amplitude harmonics of `pitch` up to the Nyquist frequency (a Dirichlet kernel), at unit power."""
    frequencies = np.interp(np.arange(sample_count), np.arange(len(pitch)) * HOP_SIZE, pitch)
    phase = np.pi * np.cumsum(frequencies) / SAMPLE_RATE + _PHASE_OFFSET
    harmonic_count = np.floor(SAMPLE_RATE / 2 / frequencies)
    pulse_train: FloatArray = (np.sin((2 * harmonic_count + 1) * phase) / np.sin(phase) - 1) / np.sqrt(
        2 * harmonic_count
    )
    return pulse_train


def _compute_mel_envelope(speech: Speech, band_count: int) -> FloatArray:
    """Return STFT magnitudes smoothed by projection onto `band_count` mel bands, shape (frame_count, bin_count)."""
    filters = create_triangular_filters(
        convert_hz_to_mel(_BIN_FREQUENCIES), np.linspace(-1, convert_hz_to_mel(SAMPLE_RATE / 2) + 1, band_count + 2)
    )
    power = np.abs(compute_stft(speech.samples, _FFT_SIZE)) ** 2 @ (filters / filters.sum(axis=0))
    magnitudes: FloatArray = np.sqrt(power @ (filters / filters.sum(axis=1, keepdims=True)).T)
    return magnitudes
