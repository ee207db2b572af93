# One for each frame that was taken up, with the image's stamp and frame.
std_msgs/Header header
# searched, or why not: blank, too_far, unreadable, paused
string status
float64 score
float64 threshold
Anomaly[] anomalies

# The rest is for the contacts node. Places are east, north and up in odometry, whatever its own axes.
# The outline of the ground that was searched. Empty without a pose or a height.
geometry_msgs/Point[] ground
# Parts of it that are not plainly clear, each with its radius as z.
geometry_msgs/Point[] doubts
# The frame's mean latent.
float32[] latent
# False until the view has changed once. Before that, a cut region may be a part of the vehicle.
bool moved
# Frames since the last message that were never searched.
uint32 lost
# What the positions rest on that a reader should know, such as an assumed mount.
string[] remarks
