# The stamp of the swath's last ping.
std_msgs/Header header
# appeared or disappeared; or target, for what one pass shows by itself
string kind
# Log odds.
float64 score
# image, if two aligned passes were compared; objects, if each pass's objects were matched; relief, for a large change;
# shadow, for a target.
string method
float64 length_m
# From a target's shadow; otherwise NaN.
float64 height_m
# In the present dive's navigation: steer by this.
SeabedBox seabed
# The part of its sigma that is fixed to the vehicle, as a wrong mount or clock is, and so is shared by a whole pass.
float64 shared_sigma_m
# In the baseline's navigation. Only its georeferenced half holds, and its sigma leaves out that navigation's error.
# A target has none.
SeabedBox baseline
# JPEG: before on the left and after on the right, north up. For a target, one picture, with its shadow to the right.
uint8[] thumbnail
