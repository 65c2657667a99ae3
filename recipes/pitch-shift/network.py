"""A trainable implementation of `spoofkit.models.shift_network_layers`, in torch."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spoofkit.arrays import FloatArray
from spoofkit.features.shift_frames import SEGMENT_FRAMES, STEPS_PER_FRAME, TRACK_COUNT
from spoofkit.models import shift_network_layers as layout

SIGNAL_COUNT = 4
SPLICE_CHANNEL_COUNT = 16
VOICE_CHANNEL_COUNT = 96
HIDDEN_SIZE = 192
DROPOUT = 0.15


def apply_convolution(layer: nn.Conv1d, inputs: Tensor) -> Tensor:
    """Apply `layer` to `inputs`, shape (batch_size, row_count, input_count), as one fast matrix product."""
    (width,), (dilation,), (stride,) = layer.kernel_size, layer.dilation, layer.stride
    if stride == width:
        patches = inputs[:, : inputs.shape[1] // width * width].reshape(len(inputs), -1, width * inputs.shape[2])
    else:
        row_count = inputs.shape[1] - (width - 1) * dilation
        patches = torch.cat(
            [inputs[:, tap * dilation : tap * dilation + row_count : stride] for tap in range(width)], 2
        )
    return functional.linear(patches, layer.weight.mT.flatten(1), layer.bias)


class TrainableShiftNetwork(nn.Module):
    """`centre` and `scale`, shape (dimension,), standardise the frames."""

    def __init__(self, centre: FloatArray, scale: FloatArray) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.tensor(centre))
        self.scale = nn.Buffer(torch.tensor(scale))
        self.splice = nn.ModuleList(
            nn.Conv1d(input_count, output_count, width, dilation=dilation)
            for (input_count, output_count, width), dilation in zip(
                (
                    (TRACK_COUNT, SPLICE_CHANNEL_COUNT, 3),
                    (SPLICE_CHANNEL_COUNT, SPLICE_CHANNEL_COUNT, 5),
                    (SPLICE_CHANNEL_COUNT, SIGNAL_COUNT, 1),
                ),
                layout.SPLICE_DILATIONS,
                strict=True,
            )
        )
        self.comb = nn.Parameter(torch.full((SIGNAL_COUNT, layout.HARMONIC_COUNT), 0.1))
        voice_input_count = len(centre) - layout.TRACK_COLUMN_COUNT + TRACK_COUNT
        self.voice = nn.ModuleList(
            nn.Conv1d(input_count, VOICE_CHANNEL_COUNT, width, stride)
            for (input_count, width), stride in zip(
                ((voice_input_count, 2), (VOICE_CHANNEL_COUNT, 2), (VOICE_CHANNEL_COUNT, 1)),
                layout.VOICE_STRIDES,
                strict=True,
            )
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(VOICE_CHANNEL_COUNT) for _ in self.voice)
        period_group_count = len(layout.PERIODS_MS) // layout.PERIOD_GROUP_SIZE
        self.hidden = nn.Linear(2 * VOICE_CHANNEL_COUNT + period_group_count + 2, HIDDEN_SIZE)
        self.output = nn.Linear(HIDDEN_SIZE, len(layout.SHIFTS))

    def score_periods(self, signals: Tensor) -> Tensor:
        """Return the scores of `PERIODS_MS` for standardised tracks, shape (batch_size, step_count, TRACK_COUNT)."""
        for index, layer in enumerate(self.splice):
            signals = apply_convolution(layer, signals.relu() if index else signals)
        signals = signals.mT
        spectra = torch.fft.rfft(signals - signals.mean(2, keepdim=True), layout.MODULATION_FFT_SIZE)
        spectra = spectra[:, :, : layout.MODULATION_BIN_COUNT]
        power = spectra.real**2 + spectra.imag**2 + layout.VARIANCE_FLOOR
        block_means = power.unflatten(2, (-1, layout.WHITENING_BIN_COUNT)).mean(3)
        baselines = functional.interpolate(block_means, layout.MODULATION_BIN_COUNT, mode="linear")
        by_harmonic = self.comb.T @ functional.pad(power / baselines - 1, (0, 1))
        harmonic_bins = torch.from_numpy(layout.compute_harmonic_bins()).expand(len(signals), -1, -1)
        return by_harmonic.gather(2, harmonic_bins).sum(1)

    def summarise_splices(self, steps: Tensor) -> Tensor:
        """Return what the splice branch gives to `compute_logits`, for the argument of `score_periods`."""
        scores = self.score_periods(steps).unflatten(1, (-1, layout.PERIOD_GROUP_SIZE)).amax(2).asinh()
        log_lengths = torch.full((len(steps), 1), math.log(steps.shape[1] / STEPS_PER_FRAME / SEGMENT_FRAMES))
        return torch.cat((scores, scores.amax(1, keepdim=True), log_lengths), 1)

    def compute_logits(self, hidden: Tensor, splice_summaries: Tensor) -> Tensor:
        """Return the logits of `SHIFTS`. `hidden` is a batch of the voice inputs of `split_branch_inputs`."""
        for layer, norm in zip(self.voice, self.norms, strict=True):
            hidden = norm(apply_convolution(layer, hidden).flatten(0, 1)).relu().unflatten(0, (len(hidden), -1))
        means = hidden.mean(1)
        deviations = ((hidden * hidden).mean(1) - means * means + layout.VARIANCE_FLOOR).sqrt()
        statistics = functional.dropout(torch.cat((means, deviations), 1), DROPOUT, self.training)
        return self.output(self.hidden(torch.cat((statistics, splice_summaries), 1)).relu())

    def export_weights(self) -> dict[str, FloatArray]:
        """Return the weights of `ShiftNetwork`, with each batch normalisation folded into its convolution."""
        self.eval()
        weights = {name: value for name, value in self.state_dict().items() if not name.startswith("norms")}
        for index, (layer, norm) in enumerate(zip(self.voice, self.norms, strict=True)):
            fused_layer = nn.utils.fuse_conv_bn_eval(layer, norm)
            weights |= fused_layer.state_dict(prefix=f"voice.{index}.")
        return {name: np.array(value.numpy()) for name, value in weights.items()}
