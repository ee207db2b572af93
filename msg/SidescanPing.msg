# One ping. The stamp is when it was sent, and the frame is the sonar's.
std_msgs/Header header
# Slant range at the end of the last sample. The first sample starts at 0. If this is 0, sidescan.range_m is used.
float32 range_m
# Height above the seabed. If this is 0, it comes from the altitude topic, or else from the samples.
float32 altitude_m
# From near to far, on any linear or logarithmic scale. A side may be empty.
float32[] port
float32[] starboard
