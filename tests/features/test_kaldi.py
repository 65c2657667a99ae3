"""mfcc and fbank against Kaldi's code: kaldi-native-fbank always, and Kaldi's own programs where they are installed."""

import shutil
import subprocess

import kaldi_native_fbank as native
import numpy as np
import pytest

from spoofkit import frontend, read_audio

from support import DATA, needs_data, read_archive, run_command, synthesise_clip, write_audio, write_lines

SETTINGS = [
    {},
    {"snip_edges": False, "num_mel_bins": 40, "low_freq": 40, "high_freq": -200, "use_energy": False},
    {"window_type": "hamming", "remove_dc_offset": False, "frame_length": 20, "raw_energy": False, "use_energy": True},
    {"htk_compat": True, "use_energy": True, "energy_floor": 1e6, "round_to_power_of_two": False},
]


def list_real_clips():
    return sorted((DATA / "asvspoof2019/clips").glob("*.flac"))[::4]


def compute_reference_features(kind, samples, settings):
    options = native.MfccOptions() if kind == "mfcc" else native.FbankOptions()
    options.frame_opts.dither = options.energy_floor = 0
    for name, value in settings.items():
        name = name.replace("num_mel_bins", "num_bins")
        option_group = next(
            part
            for part in (options.frame_opts, options.mel_opts, options)
            if hasattr(part, name + "_ms") or hasattr(part, name)
        )
        setattr(option_group, name if hasattr(option_group, name) else name + "_ms", value)
    extractor = (native.OnlineMfcc if kind == "mfcc" else native.OnlineFbank)(options)
    extractor.accept_waveform(16000, (samples * 32768).tolist())
    extractor.input_finished()
    return np.array([extractor.get_frame(index) for index in range(extractor.num_frames_ready)])


@pytest.mark.parametrize("kind", ["mfcc", "fbank"])
@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=needs_data)])
def test_equals_kaldi_native_fbank(kind, settings, is_real):
    for samples in map(read_audio, list_real_clips()) if is_real else [synthesise_clip(seconds=5)]:
        np.testing.assert_allclose(
            frontend(kind, **settings)(samples), compute_reference_features(kind, samples, settings), atol=0.02
        )


@needs_data
@pytest.mark.skipif(not shutil.which("compute-mfcc-feats"), reason="Kaldi is not on the PATH")
@pytest.mark.parametrize("kind", ["mfcc", "fbank"])
@pytest.mark.parametrize("settings", [*SETTINGS, {"vtln_warp": 0.9}, {"subtract_mean": True}])
def test_conf_file_gives_kaldi_values(kind, settings):
    write_lines(
        "wav.scp",
        [
            (path.stem, write_audio(f"{path.stem}.wav", (read_audio(path) * 32768).astype("i2")))
            for path in list_real_clips()
        ],
    )
    write_lines(
        "x.conf", [f"--{name.replace('_', '-')}={str(value).lower()} # comment" for name, value in settings.items()]
    )
    pipeline = f"compute-{kind}-feats --dither=0 --config=x.conf scp:wav.scp ark:- | add-deltas ark:- ark:kaldi.ark"
    subprocess.run(pipeline, shell=True, check=True, capture_output=True)
    run_command("copy-feats", "ark:kaldi.ark", "kaldi.h5")
    run_command("extract-feats", "--type", kind, "--config", "x.conf", "--delta-order=2", "wav.scp", "actual.h5")
    expected_by_id = read_archive("kaldi.h5")
    for utterance_id, actual in read_archive("actual.h5").items():
        dimension = actual.shape[1] // (3 if "subtract_mean" in settings else 1)  # spoofkit subtracts after the deltas
        np.testing.assert_allclose(actual[:, :dimension], expected_by_id[utterance_id][:, :dimension], atol=0.02)
