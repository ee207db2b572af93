"""How far a change's score is to be believed."""

from math import tanh

MAX_LOG_ODDS = 3.5  # The detector knows only the false alarms that it was trained on.


def change_log_odds(score: float) -> float:
    return MAX_LOG_ODDS * tanh(score / MAX_LOG_ODDS)
