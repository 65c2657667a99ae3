"""RawBoost against the values of its authors' code."""

import numpy as np
import pytest

from spoofkit.transforms.rawboost import RawBoost

from support import run_expecting_error

# From `process_Rawboost_feature` of TakHemlata/SSL_Anti-spoofing (4acaa61), after `np.random.seed(0)`: the inner
# products of its output with a random vector and with itself.
EXPECTED_PRODUCTS = {
    1: (29.35538177, 468.16330745),
    2: (9.56571044, 242.74952493),
    3: (40.87573333, 1114.18385848),
    4: (26.31018764, 338.80577383),
    5: (26.3906195, 338.34576264),
    6: (26.65928801, 506.3229681),
    7: (9.38604307, 242.72138425),
    8: (31.74808194, 444.70327285),
}


@pytest.mark.parametrize("algorithm", EXPECTED_PRODUCTS)
def test_output_equals_the_authors_for_the_same_draws(algorithm):
    samples = np.random.default_rng(0).uniform(-0.9, 0.9, 4000).astype(np.float32)
    output = RawBoost(algorithm=algorithm).transform_samples(samples, 16000, np.random.RandomState(0))
    products = (output @ np.random.default_rng(1).standard_normal(4000), output @ output)
    assert products == pytest.approx(EXPECTED_PRODUCTS[algorithm], abs=1e-6)


@pytest.mark.parametrize(("rate", "sample_count"), [(8000, 4000), (48000, 1), (16000, 0)])
def test_silence_stays_silent_at_any_rate_and_length(rate, sample_count):
    samples = np.zeros(sample_count, np.float32)
    output = RawBoost(algorithm=4).transform_samples(samples, rate, np.random.default_rng(0))
    np.testing.assert_array_equal(output, samples)


def test_unknown_algorithm_is_an_error(clips):
    assert "from 1 to 8" in run_expecting_error("apply-channel", "--through=rawboost:algorithm=9", "clips", "out")
