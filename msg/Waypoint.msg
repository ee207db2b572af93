# WGS84, in degrees, in the present dive's navigation.
float64 latitude
float64 longitude
# Above the seabed.
float64 altitude_m
