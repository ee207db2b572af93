"""Where the vehicle was, and where that is on the Earth."""
