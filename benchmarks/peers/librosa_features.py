"""LFCC, MFCC and log mel filterbank features written with librosa."""

import librosa
import numpy as np
import scipy.fft


def create_extractor(kind):
    """Return a function from 16 kHz samples to features of type `kind`, shape (frame_count, dimension)."""
    band_count = 20 if kind == "lfcc" else 23
    edges = np.linspace(0, 8000, band_count + 2)
    linear_filterbank = np.array(
        [np.interp(np.linspace(0, 8000, 257), edges[i : i + 3], [0, 1, 0]) for i in range(band_count)], "f4"
    )
    filterbank = linear_filterbank if kind == "lfcc" else librosa.filters.mel(sr=16000, n_fft=512, n_mels=band_count)

    def extract_features(samples):
        samples = np.append(samples[0], samples[1:] - np.float32(0.97) * samples[:-1])
        frame_length = 320 if kind == "lfcc" else 400
        spectra = librosa.stft(
            samples, n_fft=512, hop_length=160, win_length=frame_length, window="hamming", center=False
        )
        bands = np.log(filterbank @ np.abs(spectra) ** 2 + 1e-16)
        if kind != "lfcc":
            return bands.T if kind == "fbank" else scipy.fft.dct(bands, axis=0, norm="ortho")[:13].T
        streams = [scipy.fft.dct(bands, axis=0, norm="ortho")]
        for _ in range(2):
            streams.append(np.gradient(streams[-1], axis=1))
        return np.vstack(streams).T

    return extract_features
