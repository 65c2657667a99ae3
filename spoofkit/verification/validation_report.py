"""The validation report of a calibrated verifier, as a self-contained HTML page."""

import base64
import math
from functools import partial

from spoofkit import __version__
from spoofkit.io.atomic import StrPath, create_file
from spoofkit.verification.validation import ValidationResult
from spoofkit.verification.verifier_system import VerifierSystem

PAGE_GENERATOR = "calibrate"


def write_validation_report(path: StrPath, system: VerifierSystem, system_name: str) -> None:
    """Write the method, bounds, error rates and plots of `system`, which the page calls `system_name`, to `path`."""
    from spoofkit.reports.html_report import load_template

    bounds = {
        channel: (math.exp(-entry["min_llr"]), math.exp(entry["max_llr"]))
        for channel, entry in system.settings["calibration"]["channels"].items()
    }
    page = load_template("validation.html").render(
        title=f"Validation of {system_name}",
        generator=f"spoofkit {PAGE_GENERATOR}",
        version=__version__,
        system=system,
        bounds=bounds,
        sections=[(result, _render_plots(result)) for result in system.validation.results],
    )
    with create_file(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")


def _render_plots(result: ValidationResult) -> dict[str, str]:
    """Return the Base64 SVG of each plot of `result`, by caption."""
    from spoofkit.reports.plots import render_figure
    from spoofkit.reports.validation_plots import draw_ece_plot, draw_tippett_plot

    images = {}
    for caption, draw_plot in (("Tippett plot", draw_tippett_plot), ("ECE plot", draw_ece_plot)):
        svg = render_figure(partial(draw_plot, result.same_speaker_llrs, result.different_speaker_llrs), ["svg"])["svg"]
        images[caption] = base64.b64encode(svg).decode()
    return images
