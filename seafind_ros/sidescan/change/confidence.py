"""How far a change's score is to be believed."""

from math import tanh

from scipy.special import expit, logit

MAX_LOG_ODDS = 3.5  # The detector knows only the false alarms that it was trained on.


def if_aligned(log_odds: float, alignment_confidence: float) -> float:
    """A difference between two images is a change only if they are rightly aligned."""
    return float(logit(expit(log_odds) * alignment_confidence))


def change_log_odds(score: float) -> float:
    return MAX_LOG_ODDS * tanh(score / MAX_LOG_ODDS)
