"""Adapts the result of `spoofkit calibrate` to recordings of any length and origin.

Usage: finish_system.py CALIBRATED.h5 SYSTEM.h5
"""

import math
import sys
from dataclasses import replace

from spoofkit.models.loading import load_model_of_class
from spoofkit.verdicts.abstention import AbstentionRule
from spoofkit.verdicts.calibrated_system import CalibratedSystem

MAX_SECONDS = 100 * 3600
MIN_VERDICT_LLR = math.log(5)


def finish_system(input_path: str, output_path: str) -> None:
    """Write the system in `input_path` to `output_path`, without a timeline, outlier detectors and error rates.

    The network averages windows of 4 s, so a long recording is no new condition, and a timeline would mark some window
    of it by chance. The error rates of calibration belong to another abstention rule; `record-test` adds new ones.
    """
    system = load_model_of_class(input_path, CalibratedSystem)
    replace(
        system,
        validated_ranges=replace(system.validated_ranges, max_seconds=MAX_SECONDS),
        window_calibration=None,
        abstention_rule=AbstentionRule(-MIN_VERDICT_LLR, MIN_VERDICT_LLR, None, None),
        error_rates=[],
    ).save(output_path)


if __name__ == "__main__":
    finish_system(*sys.argv[1:])
