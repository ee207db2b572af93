"""Sensor records from ROS messages, bags and image folders."""
