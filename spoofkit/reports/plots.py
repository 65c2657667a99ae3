"""The style and rendering that all figures have in common, and the plot of an utterance's features."""

import io
import math
import warnings
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from spoofkit.arrays import FloatArray, IndexArray

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
"""The palette of Okabe and Ito, which is distinguishable with any common colour vision deficiency."""

_UNDATED_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MAX_IMAGE_COLUMNS = 4000
_MIN_STANDARD_DEVIATION = 1e-6
_MAX_STANDARD_SCORE = 3


def render_figure(draw: Callable[[], Figure], formats: Sequence[str], dpi: int = 200) -> dict[str, bytes]:
    """Call `draw` under the common style, and return the figure's reproducible bytes in each of the file `formats`."""
    style = matplotlib.rc_context(
        {
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "text.parse_math": False,  # A `$` in a user's name is literal text.
            "svg.fonttype": "none",
            "svg.hashsalt": "spoofkit",
            "pdf.fonttype": 42,  # TrueType, since publishers reject Type 3 fonts.
        }
    )
    images = {}
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw()
        for file_format in formats:
            buffer = io.BytesIO()
            metadata = _UNDATED_METADATA.get(file_format)
            figure.savefig(buffer, format=file_format, dpi=dpi, metadata=metadata, bbox_inches="tight")
            images[file_format] = buffer.getvalue()
    return images


def draw_features(
    features: FloatArray, frame_indices: IndexArray | None, frame_shift_ms: float | None, title: str, is_raw: bool
) -> Figure:
    """Draw one utterance's features as an image over time, or as a line if they are a single vector.

    Parameters
    ----------
    features : ndarray of shape (row_count, dimension)
        The features.
    frame_indices : ndarray of shape (row_count,), optional
        Each row's frame index, if frames were dropped. Dropped frames stay blank.
    frame_shift_ms : float, optional
        The frame shift. Without it, the time axis counts frames.
    title : str
        The figure's title.
    is_raw : bool
        Draw the values as they are, instead of standardising each dimension.
    """
    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title)
    row_count, dimension = features.shape
    if row_count == 1:
        axes.plot(features[0], color=COLOURS[0])
        axes.set(xlabel="Dimension", ylabel="Value")
        return figure
    if frame_indices is None:
        frame_indices = np.arange(row_count)
    frame_count = int(frame_indices[-1]) + 1
    frames_per_column = math.ceil(frame_count / _MAX_IMAGE_COLUMNS)
    column_indices, start_rows = np.unique(frame_indices // frames_per_column, return_index=True)
    image = np.full((math.ceil(frame_count / frames_per_column), dimension), np.nan)
    image[column_indices] = np.add.reduceat(features, start_rows) / np.diff(start_rows, append=row_count)[:, None]
    if not is_raw:
        image = (image - np.nanmean(image, axis=0)) / np.maximum(np.nanstd(image, axis=0), _MIN_STANDARD_DEVIATION)
    end_time = frame_count * frame_shift_ms / 1000 if frame_shift_ms else frame_count
    axes_image = axes.imshow(
        image.T,
        cmap="magma" if is_raw else "RdBu_r",
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        extent=(0, end_time, -0.5, dimension - 0.5),
    )
    if not is_raw:
        axes_image.set_clim(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
    axes.set(xlabel="Time (s)" if frame_shift_ms else "Frame", ylabel="Dimension")
    figure.colorbar(axes_image, label="Value" if is_raw else "Standard deviations from the mean", pad=0.01)
    return figure
