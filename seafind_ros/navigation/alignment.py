"""The rotation from odometry's axes to east and north, from what the fixes show of it.

A vehicle is trusted to know where north is until the fixes speak against it. A short track of noisy fixes would
otherwise turn a good dive, and with no track at all there would be no bound on sigma.
"""

from cmath import rect
from dataclasses import dataclass
from math import cos, exp, log, radians

from scipy.special import i0e

from seafind_ros.geometry.transforms import angle_of
from seafind_ros.navigation.smoother import RotationEvidence

# The chances that odometry is aligned, that it is a few degrees off, as by a declination, and that it lies anyhow.
PRIORS = (0.6, 0.3, 0.1)
SLIGHT_RAD = radians(4)
MAX_VARIANCE = 1.0


@dataclass(frozen=True)
class Alignment:
    rotation: complex = 1
    variance: float = 0.0  # of the error for each metre travelled from the fixes
    log_evidence: float = 0.0  # for comparing one reading of the axes with another


def estimate_alignment(evidence: RotationEvidence, expected: complex) -> Alignment:
    concentration = abs(evidence.pull)
    if concentration < 1e-6:  # noqa: PLR2004
        return Alignment(expected, 0, -evidence.weight / 2)
    offset_rad, variance_rad2 = angle_of(evidence.pull / expected), 1 / concentration
    slight_rad2 = variance_rad2 + SLIGHT_RAD**2
    likelihoods = (
        exp((cos(offset_rad) - 1) / variance_rad2),
        exp((cos(offset_rad) - 1) / slight_rad2) * (variance_rad2 / slight_rad2) ** 0.5,
        float(i0e(concentration)),
    )
    weights = [prior * likelihood for prior, likelihood in zip(PRIORS, likelihoods, strict=True)]

    # Only as far as the fixes have raised the chance of an offset is one allowed for.
    slight, anyhow = (max(weights[k] / sum(weights) - PRIORS[k], 0) / (1 - PRIORS[k]) for k in (1, 2))
    shrink = SLIGHT_RAD**2 / slight_rad2
    allowed_rad2 = slight * shrink * (shrink * offset_rad**2 + variance_rad2) + anyhow * (offset_rad**2 + variance_rad2)
    gain = allowed_rad2 / (allowed_rad2 + variance_rad2)

    # A track of the wrong length shows a wrong scale, or a current, which would have turned it as much.
    scale_error2 = max((concentration / evidence.weight - 1) ** 2 - 6 / evidence.weight, 0)
    return Alignment(
        expected * rect(1, gain * offset_rad),
        min(gain * variance_rad2 + scale_error2, MAX_VARIANCE),
        concentration - evidence.weight / 2 + log(sum(weights)),
    )
