# Every reported contact of the dive, best first. The frame is odometry's.
std_msgs/Header header
string dive
Contact[] contacts
