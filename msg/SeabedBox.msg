# A rectangle on the seabed. What is not known is NaN, never a guess.

# Whether the next four fields hold. It takes a calibration, a range and a pose.
bool located
# Odometry's frame, in its own axes (ENU or NED).
string frame_id
geometry_msgs/Point centre
geometry_msgs/Point[4] corners
# One sigma on each horizontal axis, without the error of odometry itself.
float64 map_sigma_m

# Whether the next three fields hold. It takes a fix or a datum as well.
bool georeferenced
GeoPoint geo_centre
GeoPoint[4] geo_corners
# One sigma on each horizontal axis, with the errors of the fixes and the drift since.
float64 sigma_m
