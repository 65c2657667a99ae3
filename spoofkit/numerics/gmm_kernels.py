"""Compiled inner loops of GMMs. Posteriors are sparse, so a loop is faster than a second matrix product."""

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray
from spoofkit.dsp.jit import compile_kernel, count_set_bits

LANES = 64  # values per group; a loop of fixed length vectorises without a remainder
_MASK_BITS = 64
_BYTES_TO_BITS = np.uint64(0x0102040810204080)  # a product with it has the low bits of 8 bytes in its top byte


@compile_kernel
def list_components_in_beam(
    log_joints: FloatArray,
    maxima: FloatArray,
    beam: float,
    bounds: IndexArray,
    components: IndexArray,
    gaps: FloatArray,
) -> None:
    """List the components within `beam` nats of each frame's maximum, in compressed sparse row form.

    `log_joints` has shape (frame_count, component_count). The entries `bounds[t]:bounds[t + 1]` of `components`
    and `gaps` receive frame t's component indices and their log joints minus `maxima[t]`.
    """
    one = np.uint64(1)
    entry_count = np.uint64(0)
    flags = np.zeros(-(-log_joints.shape[1] // _MASK_BITS) * _MASK_BITS, np.uint8)
    flag_words = flags.view(np.uint64).reshape(-1, _MASK_BITS // 8)
    for t in range(len(log_joints)):
        threshold = maxima[t] - np.float32(beam)
        for k in range(log_joints.shape[1]):
            flags[k] = log_joints[t, k] >= threshold
        for group in range(len(flag_words)):  # a bit mask per group, so that only the set bits cost a step
            mask = np.uint64(0)
            for word in range(_MASK_BITS // 8):
                mask |= (flag_words[group, word] * _BYTES_TO_BITS >> np.uint64(56)) << np.uint64(8 * word)
            while mask:
                component = np.uint64(group * _MASK_BITS) + count_set_bits(~mask & (mask - one))
                mask &= mask - one
                components[entry_count] = component
                gaps[entry_count] = log_joints[t, component] - maxima[t]
                entry_count += one
        bounds[t + 1] = entry_count


@compile_kernel
def accumulate_posteriors(
    frames: FloatArray,
    bounds: IndexArray,
    components: IndexArray,
    posteriors: FloatArray,
    counts: FloatArray,
    table: FloatArray,
) -> float:
    """Normalise `posteriors` per frame, accumulate statistics, and return the sum of the log normalisers.

    `frames` has shape (frame_count, group_count, LANES); `bounds` and `components` come from
    `list_components_in_beam`. `counts` receives the zeroth-order sums. For each component and lane group,
    `table` holds the means, then the first-order sums about them and, if its last axis has 3 * LANES values, the
    second-order sums.
    """
    log_totals = 0.0
    has_squares = table.shape[2] > 2 * LANES
    for t in range(len(frames)):
        total = np.float32(0)
        for i in range(bounds[t], bounds[t + 1]):
            total += posteriors[i]
        log_totals += np.log(np.float64(total))
        for i in range(bounds[t], bounds[t + 1]):
            posteriors[i] /= total
            counts[components[i]] += posteriors[i]
        for group in range(frames.shape[1]):
            for i in range(bounds[t], bounds[t + 1]):
                component = components[i]
                posterior = posteriors[i]
                for d in range(LANES):
                    offset = frames[t, group, d] - table[component, group, d]
                    table[component, group, LANES + d] += posterior * offset
                    if has_squares:
                        table[component, group, 2 * LANES + d] += posterior * offset * offset
    return log_totals


@compile_kernel
def select_top_components(log_joints: FloatArray, components: IndexArray) -> None:
    """Fill `components`, shape (frame_count, top_count), with each frame's indices by descending log joint."""
    top_count = components.shape[1]
    values = np.empty(top_count, np.float32)
    for t in range(len(log_joints)):
        values[:] = -np.inf
        components[t] = 0
        min_value = values[-1]
        for k in range(log_joints.shape[1]):
            if log_joints[t, k] > min_value:
                index = top_count - 1
                while index and values[index - 1] < log_joints[t, k]:
                    values[index] = values[index - 1]
                    components[t, index] = components[t, index - 1]
                    index -= 1
                values[index] = log_joints[t, k]
                components[t, index] = k
                min_value = values[-1]


@compile_kernel
def compute_adapted_gains(
    offsets: FloatArray, components: IndexArray, speakers: FloatArray, rows: IndexArray, gains: FloatArray
) -> None:
    """Fill `gains[j, i]` with `s . (x_i - s / 2)`, the change of log density when a mean is shifted by `s`.

    `x_i` is `offsets[i]` and `s` is `speakers[rows[j], components[i]]`. Both are relative to the UBM's mean, in
    units of its standard deviations.
    """
    for index, row in enumerate(rows):
        shifts = speakers[row]
        for i in range(len(components)):
            shift = shifts[components[i]]
            gain = np.float32(0)
            for d in range(len(shift)):
                gain += shift[d] * (offsets[i, d] - np.float32(0.5) * shift[d])
            gains[index, i] = gain
