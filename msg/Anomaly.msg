# The image's stamp and frame.
std_msgs/Header header

# In the left image's pixels, from its top left corner.
float64 x0
float64 y0
float64 x1
float64 y1

# Higher is more anomalous.
float64 score
# Minus the log of how often a frame of clean seabed scores this high.
float64 rarity
# Why it is reported: made, if it looks made; novel, if it is unlike this dive's seabed; or both.
string reason
# The frame's edge cuts the region, so its size is only a least size.
bool cut

# stereo or altimeter. Empty if there was no range; the next three are then NaN.
string range_source
float64 range_m
float64 length_m
float64 width_m

SeabedBox seabed
# The part of its sigma that is fixed to the vehicle, as a wrong mount or clock is, and so is shared by a whole pass.
float64 shared_sigma_m
# JPEGs of the region with its surroundings, and of the anomaly map there.
uint8[] thumbnail
uint8[] heatmap

# The same for anomalies of successive frames that the pictures show to be one object. 0 if they cannot tell.
int64 track
# PNG of the seabed around it from straight above, with 0 for no data, and the length of its side. It may be empty.
uint8[] patch
float64 patch_m
