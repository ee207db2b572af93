# WGS84, in degrees.
float64 latitude
float64 longitude
# Below the zero of odometry's z.
float64 depth_m
