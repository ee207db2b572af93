"""From pings to swaths: bottom tracking, slant-range correction, gain normalisation and gridding."""
