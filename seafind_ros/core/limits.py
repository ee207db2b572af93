"""Limits far above real use. Past one, input is refused by name before anything is allocated for it."""

MAX_PIXELS = 200_000_000  # in a camera frame
MAX_SAMPLES = 1_000_000  # on one side of a ping
LONGEST_RANGE_M = 1000.0  # of a sidescan
MAX_MOSAIC_PIXELS = 20_000_000_000  # in an exported mosaic, and in the BEFORE of a comparison
MAX_CONTACTS = 100_000  # in a dive
MAX_NOTE_CHARACTERS = 10_000
MAX_CLASS_CHARACTERS = 100
MAX_TEXT_BYTES = 256 << 20  # in a config, navigation, label or review file
LARGEST_RECORD_BYTES = 1 << 30  # a packet of a sonar log, or a chunk of a bag that was cut off
