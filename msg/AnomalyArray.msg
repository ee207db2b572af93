# One for each frame that was taken up, with the image's stamp and frame.
std_msgs/Header header
# searched, or why not: blank, too_far, unreadable
string status
float64 score
float64 threshold
Anomaly[] anomalies
