"""Self-supervised models against `transformers`, and the files of their directories."""

import hashlib
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import torch

from spoofkit import read_audio
from spoofkit.extraction.embedder import describe_embeddings, load_network
from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.inference import run_network
from spoofkit.neural.modules.onednn_ops import convolve_by_matrix_products
from spoofkit.neural.options import EmbeddingOptions

from support import COMMAND, read_archive, run_command, run_expecting_error, synthesise_clip, write_audio

transformers = pytest.importorskip("transformers")

PRE_NORM_CONFIG = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
EXTRACT_ARGUMENTS = ("extract-embeddings", "--model=model", "--layers=1", "--nj=1", "clips", "out.h5")


def assert_mean_equals_hidden_state(model, extractor, audio_path):
    samples = read_audio(audio_path, extractor.sampling_rate)
    inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    states = model(inputs.input_values, output_hidden_states=True).hidden_states[1][0].detach().numpy()
    np.testing.assert_allclose(read_archive("out.h5")["a"][0, : states.shape[1]], states.mean(axis=0), atol=2e-4)


@pytest.mark.parametrize(
    ("model_type", "options"),
    [*product(["wav2vec2", "hubert", "wavlm"], [{}, PRE_NORM_CONFIG]), ("hubert", {"conv_pos_batch_norm": True})],
)
def test_embeddings_equal_pooled_hidden_states(save_ssl_model, model_type, options):
    model = save_ssl_model(model_type, **options)
    clips = {"a": synthesise_clip(0, 1), "b": synthesise_clip(1, 2.3)}  # The encoder runs the second in three tiles.
    expected = {}
    for utterance_id, samples in clips.items():
        write_audio(f"clips/{utterance_id}.wav", samples)
        inputs = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt")
        hidden_states = model(inputs.input_values, output_hidden_states=True).hidden_states
        states = torch.cat((hidden_states[0], hidden_states[2]), dim=2)[0].detach().numpy()
        rms_deltas = np.sqrt((np.diff(states, axis=0) ** 2).mean(axis=0))
        expected[utterance_id] = np.concatenate((states.mean(axis=0), states.std(axis=0), rms_deltas))
    for batch_size in (1, 2):
        arguments = ("--model=model", "--layers=0,2", "--with-deltas", "--nj=1", f"--batch-size={batch_size}")
        run_command("extract-embeddings", *arguments, "clips", "out.h5")
        for utterance_id, embedding in read_archive("out.h5").items():
            np.testing.assert_allclose(embedding[0], expected[utterance_id], atol=2e-4)


@pytest.mark.parametrize("model_type", ["wav2vec2", "wavlm"])
def test_threads_that_share_a_model_get_the_serial_embeddings(save_ssl_model, model_type):
    save_ssl_model(model_type)
    spec, module, _ = load_network(describe_embeddings("model", layers=[2]))
    spec.prepare_inference(module)
    clips = [synthesise_clip(seed, 0.5 + 0.1 * seed)[:, None] for seed in range(4)]

    def embed_clip(samples):
        return run_network(spec, module, DeviceOptions(), EmbeddingOptions(layers=(0, 2)), [samples])

    expected = [embed_clip(samples) for samples in clips]
    barrier = Barrier(len(clips), timeout=60)

    def wait_for_all_threads(block, inputs):
        barrier.wait()

    module.model.encoder.layers[1].register_forward_pre_hook(wait_for_all_threads)  # This forces the calls to overlap.
    with ThreadPoolExecutor(len(clips)) as executor:
        np.testing.assert_allclose(list(executor.map(embed_clip, clips)), expected, atol=1e-5)


def test_process_prints_no_library_warning(save_ssl_model, clips):
    save_ssl_model()
    process = subprocess.run([*COMMAND, *EXTRACT_ARGUMENTS], capture_output=True, text=True, check=True)
    assert len(process.stderr.splitlines()) == 1, process.stderr
    assert "out.h5" in process.stderr


@pytest.mark.parametrize(
    ("processor", "preprocessor"),
    [
        ({"feature_extractor": {"do_normalize": False}}, {"do_normalize": True}),
        ({"audio_processor": {"do_normalize": False}}, {"do_normalize": True}),
        ({"feature_extractor": {}}, {"do_normalize": False}),
        ({"processor_class": "Wav2Vec2Processor"}, {"do_normalize": False}),
        ({}, {"sampling_rate": 8000}),
    ],
)
def test_preprocessing_settings_equal_those_of_transformers(save_ssl_model, clips, processor, preprocessor):
    model = save_ssl_model(**PRE_NORM_CONFIG)
    run_command("step", "stamps", *EXTRACT_ARGUMENTS)
    Path("model/processor_config.json").write_text(json.dumps(processor))
    Path("model/preprocessor_config.json").write_text(json.dumps(preprocessor))
    run_command("step", "stamps", *EXTRACT_ARGUMENTS)
    assert_mean_equals_hidden_state(model, transformers.Wav2Vec2FeatureExtractor.from_pretrained("model"), clips["a"])


@pytest.mark.parametrize("layout", ["shards", "legacy_ctc"])
def test_other_weight_files_give_the_same_embedding(save_ssl_model, clips, layout):
    model = save_ssl_model()
    os.remove("model/model.safetensors")
    if layout == "shards":
        model.save_pretrained("model", max_shard_size="40KB")
    else:
        weights = {"lm_head.weight": torch.ones(4, 32)}
        for name, tensor in model.state_dict().items():
            legacy_name = name.replace("parametrizations.weight.original0", "weight_g")
            weights["wav2vec2." + legacy_name.replace("parametrizations.weight.original1", "weight_v")] = tensor
        torch.save(weights, "model/pytorch_model.bin", _use_new_zipfile_serialization=False)
    run_command(*EXTRACT_ARGUMENTS)
    assert_mean_equals_hidden_state(model, transformers.Wav2Vec2FeatureExtractor(), clips["a"])


def test_directory_digest_covers_weights_and_configuration(save_ssl_model):
    save_ssl_model()
    transformers.Wav2Vec2FeatureExtractor().save_pretrained("model")
    Path("model/processor_config.json").write_text("{}")
    file_names = ("model.safetensors", "config.json", "preprocessor_config.json")
    digests = "".join(hashlib.sha256(Path("model", name).read_bytes()).hexdigest() for name in file_names)
    assert describe_embeddings("model").sha256 == hashlib.sha256(digests.encode()).hexdigest()


def test_step_reruns_after_model_is_replaced(save_ssl_model, clips):
    save_ssl_model()
    run_command("step", "stamps", *EXTRACT_ARGUMENTS)
    assert "up to date" in run_command("step", "stamps", *EXTRACT_ARGUMENTS).stderr
    save_ssl_model("hubert")
    assert "up to date" not in run_command("step", "stamps", *EXTRACT_ARGUMENTS).stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("extract-embeddings --model=model --layers=4 short.wav out.h5", "no layer 4"),
        ("extract-embeddings --model=model short.wav out.h5", "too short"),
        ("extract-embeddings --model=renamed.safetensors short.wav out.h5", "save_pretrained"),
        ("score model short.wav", "train-backend"),
        ("train-nnet --init=model short.wav out.h5", "needs labels"),
    ],
)
def test_invalid_use_is_an_error(save_ssl_model, arguments, expected_message):
    save_ssl_model()
    shutil.copy("model/model.safetensors", "renamed.safetensors")
    write_audio("short.wav", synthesise_clip()[:500])
    assert expected_message in run_expecting_error(*arguments.split())


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("config.json", '{"model_type": "bert"}', "a bert model"),
        ("config.json", '{"model_type": ', "config.json: is truncated"),
        ("preprocessor_config.json", '{"feature_size": 80}', "feature_size is 80"),
        ("preprocessor_config.json", '{"feature_extractor_type": "WhisperFeatureExtractor"}', "feature_extractor_type"),
        ("preprocessor_config.json", '{"sampling_rate": "16k"}', "sampling_rate is '16k'"),
    ],
)
def test_unsupported_settings_are_refused_by_name(save_ssl_model, clips, file_name, content, expected_message):
    save_ssl_model()
    Path("model", file_name).write_text(content)
    assert expected_message in run_expecting_error(*EXTRACT_ARGUMENTS)


@pytest.mark.parametrize(("tap_count", "group_count", "has_bias"), [(128, 4, True), (33, 1, False), (70, 8, True)])
def test_convolution_by_matrix_products_equals_torch(tap_count, group_count, has_bias):
    torch.manual_seed(0)
    layer = torch.nn.Conv1d(16, 16, tap_count, padding=tap_count // 2, groups=group_count, bias=has_bias)
    maps = torch.randn(3, 16, 21)
    with torch.no_grad():
        torch.testing.assert_close(convolve_by_matrix_products(maps, layer), layer(maps), atol=1e-5, rtol=0)


@pytest.mark.parametrize("gain", [1, 1e6])
def test_float16_is_close_to_float32_even_if_it_overflows(save_ssl_model, gain):
    save_ssl_model("wav2vec2")
    spec, module, _ = load_network(describe_embeddings("model", layers=[2]))
    spec.prepare_inference(module)
    module.model.feature_projection.projection.weight.data *= gain
    clips = [synthesise_clip(seed, 0.5 + 0.3 * seed)[:, None] for seed in range(3)]
    expected, actual = (
        run_network(spec, module, DeviceOptions("cpu", 2, precision), EmbeddingOptions(layers=(2,)), clips)
        for precision in ("float32", "float16")
    )
    assert np.array_equal(actual, expected) == (gain > 1)
    np.testing.assert_allclose(actual, expected, atol=5e-3)
