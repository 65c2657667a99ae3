"""A FeatureSpec survives serialisation as JSON and is usable as a dictionary key."""

import json

from hypothesis import given
from hypothesis import strategies as st

from spoofkit.extraction.feature_spec import EmbeddingSpec, FrontendSpec, FusionSpec, ImportedSpec, parse_feature_spec
from spoofkit.extraction.frozen_options import freeze_options
from spoofkit.features import create_frontend

FRONTEND_SPECS = st.builds(
    create_frontend,
    st.sampled_from(["mfcc", "fbank", "lfcc", "gfcc", "envelope"]),
    frame_shift=st.sampled_from([10, 12.5]),
    delta_order=st.integers(0, 2),
    vad=st.booleans(),
).map(FrontendSpec.from_frontend)
VECTORS = st.lists(st.floats(0.1, 10), min_size=2, max_size=2)
MATRICES = st.lists(VECTORS, min_size=2, max_size=2)
FUSION_PARAMETERS = st.fixed_dictionaries({"lows": MATRICES, "spans": MATRICES, "weights": VECTORS})


def create_parent_specs(children):
    pairs = st.tuples(children, children)
    return st.one_of(
        st.builds(FusionSpec, st.just("concat"), pairs),
        st.builds(FusionSpec, st.just("adaptive"), pairs, FUSION_PARAMETERS.map(freeze_options)),
        st.builds(EmbeddingSpec, st.just("ivector"), st.text(min_size=1), st.binary().map(bytes.hex), children),
    )


@given(st.recursive(FRONTEND_SPECS | st.builds(ImportedSpec, st.integers(1, 999)), create_parent_specs, max_leaves=4))
def test_spec_round_trips_through_json(spec):
    parsed_spec = parse_feature_spec(json.loads(json.dumps(spec.to_dict())))
    assert parsed_spec == spec
    assert hash(parsed_spec) == hash(spec)
    assert parsed_spec.list_differences(spec) == []
