"""Vectorised parsing of plain decimals, to the same bits as `float`, which would take a third of an evaluation."""

import numpy as np
from numpy.typing import NDArray

from spoofkit.arrays import BoolArray, FloatArray

_MAX_CHARACTERS = 22  # 10**22 is the largest power of ten that a float64 holds exactly.
_WINDOW_BYTES = 24  # The smallest multiple of 8 above _MAX_CHARACTERS.
_MAX_MANTISSA = 1e18  # This is safely below the largest int64.
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_CHARACTERS + 1)
_VELTKAMP_FACTOR = 2.0**27 + 1
_CORRECTION_TOLERANCE = 1e-9


def parse_decimals(cells: NDArray[np.bytes_]) -> FloatArray:
    """Return the float64 values of byte strings such as `-1.25` or `0,5`, shape (cell_count,).

    The item size of `cells` must be a multiple of 8. The result is NaN for a cell of any other form, and for one whose
    rounding is not certain; the caller parses those with `float`.
    """
    # The shape is (position_count, cell_count), so that each operation below runs along contiguous memory.
    characters = np.ascontiguousarray(cells.view(np.uint8).reshape(-1, cells.itemsize)[:, :_WINDOW_BYTES].T)
    digits = characters - np.uint8(ord("0"))
    is_digit = digits < 10
    is_point = (characters == ord(".")) | (characters == ord(","))
    is_negative = characters[0] == ord("-")
    digit_counts = is_digit.sum(axis=0, dtype=np.uint8)
    point_counts = is_point.sum(axis=0, dtype=np.uint8)
    lengths = (characters > 0).sum(axis=0, dtype=np.uint8)
    positions = np.arange(len(characters), dtype=np.uint8)[:, None]
    point_positions = (is_point * positions).sum(axis=0, dtype=np.uint8)
    fraction_lengths = (lengths - point_positions - 1) * point_counts  # It is 0 without a point.

    mantissas, fits_int64 = _combine_digits(digits, is_digit)
    magnitudes, is_exact = _divide_rounded(mantissas, _POWERS_OF_TEN.take(fraction_lengths, mode="clip"))
    has_only_known_characters = digit_counts + point_counts + is_negative.view(np.uint8) == lengths
    is_decimal = has_only_known_characters & (digit_counts > 0) & (point_counts <= 1) & (lengths <= _MAX_CHARACTERS)
    signs = 0.5 - is_negative.view(np.uint8)
    return np.where(is_decimal & fits_int64 & is_exact, np.copysign(magnitudes, signs), np.nan)


def _combine_digits(digits: NDArray[np.uint8], is_digit: BoolArray) -> tuple[NDArray[np.int64], BoolArray]:
    """Return the integer that each cell's digits spell, and whether it is below `_MAX_MANTISSA`.

    A group of positions is a value and a scale, 10**digit_count. Two adjacent groups merge into
    (left_value * right_scale + right_value, left_scale * right_scale), in ever wider integer types.
    """
    digit_mask = is_digit.view(np.uint8)
    values: NDArray[np.unsignedinteger] = digits * digit_mask
    scales: NDArray[np.unsignedinteger] = digit_mask * np.uint8(9) + np.uint8(1)
    for dtype in (np.uint8, np.uint16, np.uint32):
        values = np.multiply(values[0::2], scales[1::2], dtype=dtype) + values[1::2]
        scales = np.multiply(scales[0::2], scales[1::2], dtype=dtype)
    mantissas = np.zeros(digits.shape[1], np.int64)
    approximations = np.zeros(digits.shape[1])
    for value, scale in zip(values, scales, strict=True):
        mantissas = mantissas * scale + value
        approximations = approximations * scale + value
    return mantissas, approximations < _MAX_MANTISSA


def _divide_rounded(numerators: NDArray[np.int64], divisors: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return `numerators / divisors` rounded to the nearest float64, and whether that rounding is certain.

    A first quotient q is corrected by (numerator - q * divisor) / divisor, where the rounding error of q * divisor
    comes from Dekker's exact product (Dekker, 1971). The rounding is certain if a slightly smaller and a slightly
    larger correction give the same result.
    """
    rounded_numerators = numerators.astype(np.float64)
    quotients = rounded_numerators / divisors
    products = quotients * divisors
    quotient_high, quotient_low = _split_significand(quotients)
    divisor_high, divisor_low = _split_significand(divisors)
    product_errors = quotient_high * divisor_high - products
    product_errors += quotient_high * divisor_low
    product_errors += quotient_low * divisor_high
    product_errors += quotient_low * divisor_low
    with np.errstate(invalid="ignore"):  # The caller discards the numerators that overflowed.
        numerator_errors = numerators - rounded_numerators.astype(np.int64)
    corrections = ((rounded_numerators - products) - product_errors + numerator_errors) / divisors
    results = quotients + corrections * (1 + _CORRECTION_TOLERANCE)
    return results, results == quotients + corrections * (1 - _CORRECTION_TOLERANCE)


def _split_significand(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return two arrays of at most 26 significant bits that sum to `values` exactly (Veltkamp's split)."""
    scaled = values * _VELTKAMP_FACTOR
    high = scaled - (scaled - values)
    return high, values - high
