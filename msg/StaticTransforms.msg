# Carries /tf_static between the player and the nodes in a ROS install that has no tf2_msgs.
geometry_msgs/TransformStamped[] transforms
