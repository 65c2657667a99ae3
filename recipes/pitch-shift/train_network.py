"""Trains the pitch-shift network on an archive of `shift-frames`, and writes it as a detector and as an estimator.

Usage: train_network.py DATA_DIR FRAMES.h5 DETECTOR.h5 ESTIMATOR.h5
"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from network import TrainableShiftNetwork
from torch import Tensor

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.extraction.feature_source import parse_archive_spec
from spoofkit.features.shift_frames import SEGMENT_FRAMES, SPECTRUM_BAND_COUNT, STEPS_PER_FRAME, TRACK_COUNT
from spoofkit.io.archive import Archive
from spoofkit.io.datadir import read_audio_set
from spoofkit.io.provenance import Provenance
from spoofkit.models import shift_network_layers as layout
from spoofkit.models.base import ModelMetadata
from spoofkit.models.shift_network import ShiftDetector, ShiftEstimator

SPLICE_EPOCH_COUNT = 2
VOICE_EPOCH_COUNT = 12
VOICE_CROP_FRAMES = 128
BATCH_SIZE = 32
SPLICE_LEARNING_RATE = 1e-2
VOICE_LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.1
MIN_FRAME_COUNT = 40
PHASE_COLUMN_COUNT = 12
TARGET_DEVIATION = 0.5  # semitones
PERIOD_TOLERANCE = 0.003
OTHER_PERIOD_WEIGHT = 0.02
SPLICING_TOOLS = ("sox", "soundtouch", "sola")


class Example(NamedTuple):
    """The results of `split_branch_inputs` for an utterance, its shift in `semitones`, and the `tool` that made it."""

    steps: FloatArray
    frames: FloatArray
    semitones: float
    tool: str


def list_splice_periods(example: Example) -> list[float]:
    """Return the times between splices, in ms, that the tool of `example` has with its usual settings."""
    factor = 2 ** (example.semitones / 12)
    if example.tool == "sox":  # segments of 82 ms overlap by 12 ms, and are then resampled
        return [70 / factor]
    if example.tool == "soundtouch":  # segments overlap by 8 ms, and are resampled afterwards only for an upward shift
        automatic_ms = round(float(np.interp(1 / factor, (0.5, 2), (90, 40))))
        return [(segment_ms - 8) / max(factor, 1) for segment_ms in (automatic_ms, 40)]
    return []


def create_period_targets(example: Example) -> FloatArray:
    """Return the weight of each of `PERIODS_MS` as the right answer for `example`, and then that of no period."""
    weights = np.full(len(layout.PERIODS_MS), OTHER_PERIOD_WEIGHT if example.tool in SPLICING_TOOLS else 1e-20)
    for period_ms in list_splice_periods(example):
        weights[np.abs(layout.PERIODS_MS / period_ms - 1) < PERIOD_TOLERANCE] = 1
    return np.append(weights, 1e-20 if example.tool in SPLICING_TOOLS else 1).astype(np.float32)


def create_shift_targets(example: Example) -> FloatArray:
    """Return a distribution over `SHIFTS` that is concentrated at the shift of `example`."""
    weights = np.exp(-0.5 * ((layout.SHIFTS - example.semitones) / TARGET_DEVIATION) ** 2)
    weights[(layout.SHIFTS == 0) != (example.semitones == 0)] = 0
    return (weights / weights.sum()).astype(np.float32)


def generate_batches(examples: Sequence[Example], rng: np.random.Generator) -> Iterator[tuple[IndexArray, int]]:
    """Yield the indices of batches of similarly long `examples`, each with the frame count of its shortest one."""
    lengths = np.array([len(example.frames) for example in examples])
    order = np.argsort(lengths + rng.uniform(0, 16, len(lengths)))
    batches = np.array_split(order, len(order) // BATCH_SIZE)
    for batch_index in rng.permutation(len(batches)):
        yield batches[batch_index], int(lengths[batches[batch_index]].min())


def stack_crops(matrices: Sequence[FloatArray], row_count: int, rng: np.random.Generator) -> Tensor:
    """Return `row_count` consecutive rows of each of `matrices`, from a random offset."""
    crops = [matrix[rng.integers(len(matrix) - row_count + 1) :][:row_count] for matrix in matrices]
    return torch.from_numpy(np.stack(crops)).float()


def minimise_loss(
    network: TrainableShiftNetwork,
    examples: Sequence[Example],
    compute_loss: Callable[[IndexArray, int], Tensor],
    epoch_count: int,
    learning_rate: float,
) -> None:
    """Update those parameters of `network` on which `compute_loss` of each item of `generate_batches` depends."""
    rng = np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    step_count = epoch_count * (len(examples) // BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, step_count, pct_start=0.1)
    for epoch in range(1, epoch_count + 1):
        losses = []
        for rows, frame_count in generate_batches(examples, rng):
            loss = compute_loss(rows, frame_count)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch} of {epoch_count}: loss {np.mean(losses):.3f}", flush=True)


def train_splice_branch(network: TrainableShiftNetwork, examples: Sequence[Example]) -> None:
    """Train `network` to find the period of the splices in `examples`, or that there is none."""
    rng = np.random.default_rng(1)

    def compute_loss(rows: IndexArray, frame_count: int) -> Tensor:
        steps = stack_crops([examples[row].steps for row in rows], STEPS_PER_FRAME * frame_count, rng)
        logits = torch.nn.functional.pad(network.score_periods(steps) - math.log(len(layout.PERIODS_MS)), (0, 1))
        targets = torch.from_numpy(np.stack([create_period_targets(examples[row]) for row in rows]))
        return -(logits.log_softmax(1) + targets.log()).logsumexp(1).mean()

    minimise_loss(network, examples, compute_loss, SPLICE_EPOCH_COUNT, SPLICE_LEARNING_RATE)


def train_classifier(network: TrainableShiftNetwork, examples: Sequence[Example]) -> None:
    """Train the rest of `network` on `examples`, which are randomly equalised and inverted in polarity."""
    rng = np.random.default_rng(2)
    summaries_by_row = {}
    with torch.no_grad():
        for rows, frame_count in generate_batches(examples, rng):
            frame_count = min(frame_count, SEGMENT_FRAMES if rng.random() < 0.8 else rng.integers(64, 200))
            steps = stack_crops([examples[row].steps for row in rows], STEPS_PER_FRAME * frame_count, rng)
            summaries_by_row.update(zip(rows, network.summarise_splices(steps), strict=True))
    shift_targets = torch.from_numpy(np.stack(list(map(create_shift_targets, examples))))
    equalisers = np.cos(np.pi * np.arange(6)[:, None] * np.linspace(0, 1, SPECTRUM_BAND_COUNT))
    equalisers *= network.scale[layout.SPECTRUM_COLUMNS].numpy()
    spectrum_columns = slice(TRACK_COUNT, TRACK_COUNT + SPECTRUM_BAND_COUNT)

    def compute_loss(rows: IndexArray, frame_count: int) -> Tensor:
        frames = stack_crops([examples[row].frames for row in rows], min(frame_count, VOICE_CROP_FRAMES), rng)
        frames[:, :, spectrum_columns] += torch.tensor(rng.normal(0, 0.4, (len(rows), 1, 6)) @ equalisers).float()
        frames[:, :, -PHASE_COLUMN_COUNT:] *= torch.tensor(rng.choice((-1, 1), (len(rows), 1, 1))).float()
        summaries = torch.stack([summaries_by_row[row] for row in rows])
        log_probabilities = network.compute_logits(frames, summaries).log_softmax(1)
        detection_losses = -torch.where(
            shift_targets[rows, layout.UNSHIFTED_CLASS] > 0,
            log_probabilities[:, layout.UNSHIFTED_CLASS],
            log_probabilities[:, layout.SHIFTS != 0].logsumexp(1),
        )
        return (detection_losses - (log_probabilities * shift_targets[rows]).sum(1)).mean()

    minimise_loss(network, examples, compute_loss, VOICE_EPOCH_COUNT, VOICE_LEARNING_RATE)


def train_network(features: Mapping[str, FloatArray], columns: Mapping[str, Mapping[str, str]]) -> layout.ShiftNetwork:
    """Return a network that is trained on `features`, with the `semitones` and `attack` in `columns`."""
    utterance_ids = sorted(features)
    sample = np.concatenate([layout.normalise_level(features[key])[::16] for key in utterance_ids[::7]])
    centre = sample.mean(axis=0)
    scale = 1 / sample.std(axis=0)
    centre[-PHASE_COLUMN_COUNT:] = 0  # so that negating these columns inverts the polarity
    for statistic in (centre, scale):  # the steps of a frame share statistics, or the frame shift would be a period
        statistic[: layout.TRACK_COLUMN_COUNT] = np.tile(statistic[:TRACK_COUNT], STEPS_PER_FRAME)
    examples = []
    for key in utterance_ids:
        frames = features[key]
        if len(frames) >= MIN_FRAME_COUNT:
            inputs = layout.split_branch_inputs((layout.normalise_level(frames) - centre) * scale)
            steps, frames = (torch.from_numpy(matrix).half().numpy() for matrix in inputs)
            examples.append(Example(steps, frames, float(columns["semitones"][key]), columns["attack"][key]))
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network = TrainableShiftNetwork(centre, scale)
    train_splice_branch(network, examples)
    train_classifier(network, examples)
    return layout.ShiftNetwork(network.export_weights())


def write_models(data_path: str, archive_path: str, detector_path: str, estimator_path: str) -> None:
    """Train on the archive `archive_path` of the data directory `data_path`, and write both models."""
    with Archive(archive_path) as archive:
        provenance = Provenance.from_identities(archive.read_identities(list(archive)))
        metadata = ModelMetadata(parse_archive_spec(archive), {"utterances": len(archive)}, provenance)
        network = train_network(archive, read_audio_set(data_path).columns)
    ShiftDetector(metadata, network).save(detector_path)
    ShiftEstimator(metadata, network).save(estimator_path)


if __name__ == "__main__":
    write_models(*sys.argv[1:])
