"""FeatureSpec, which describes how features are computed, and the code that computes or reads them."""
