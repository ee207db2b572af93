"""The ROS 2 shell. The only package that imports rclpy."""
