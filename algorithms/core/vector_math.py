"""Exponential and logarithm without calls or branches, so that loops over them become vector code.

They can be called from kernels only. Each is accurate to a few units in the last place.
"""

import numpy as np

from algorithms.core.intrinsics import reinterpret
from algorithms.core.jit import inline

_LOG2_E = 1.4426950408889634
# ln 2 in two parts, of which the first has few enough bits that its whole multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@inline
def exp(x: float) -> float:
    """eˣ; exactly 0 below -708 (and for -inf), and held at e⁷⁰⁹ above 709."""
    held = min(max(x, -708.0), 709.0)
    k = np.floor(held * _LOG2_E + 0.5)
    r = held - k * _LN2_HIGH - k * _LN2_LOW
    # Taylor's series on |r| ≤ ln 2 / 2, then a scaling by 2ᵏ made in the exponent's bits.
    p = 1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600))
    p = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * p)))
    p = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * p)))))
    power: float = reinterpret((np.int64(np.int32(k)) + 1023) << 52)
    return 0.0 if x < -708.0 else p * power


@inline
def log(x: float) -> float:
    """ln x for a positive, finite, normal x."""
    bits = reinterpret(x)
    k = (bits - _SQRT_HALF_BITS) >> 52
    m: float = reinterpret(bits - (k << 52))
    # x = m·2ᵏ with m in [√½, √2), and ln m = 2 artanh s.
    s = (m - 1.0) / (m + 1.0)
    z = s * s
    p = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    p = 1.0 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * p))))
    power = float(np.int32(k))
    return power * _LN2_HIGH + (2.0 * s * p + power * _LN2_LOW)
