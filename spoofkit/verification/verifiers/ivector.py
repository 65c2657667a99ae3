"""Cosine scoring of i-vectors."""

from typing import override

from spoofkit.arrays import FloatArray
from spoofkit.numerics.plda import normalise_length
from spoofkit.verification.verifiers.nnet import CosineVerifier


class IvectorVerifier(CosineVerifier):
    """Cosine scoring in which each enrolment vector is scaled to unit length before the mean is taken."""

    name = "ivector"

    @override
    def project_vector(self, vector: FloatArray) -> FloatArray:
        return normalise_length(super().project_vector(vector))
