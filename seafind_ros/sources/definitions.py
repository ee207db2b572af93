"""Fields of the types that are no part of ROS: for bags that carry no definitions, and for writing bags."""

_MARINE, _COLA, _HEADER = "marine_acoustic_msgs/msg", "cola2_msgs/msg", "std_msgs/Header header"
_FIELDS = {
    "seafind_ros/msg/SidescanPing": f"{_HEADER}, float32 range_m, float32 altitude_m, "
    "float32[] port, float32[] starboard",
    f"{_MARINE}/RawSonarImage": f"{_HEADER}, PingInfo ping_info, float32 sample_rate, uint32 samples_per_beam, "
    "uint32 sample0, float32[] tx_delays, float32[] tx_angles, float32[] rx_angles, SonarImageData image",
    f"{_MARINE}/PingInfo": "float32 frequency, float32 sound_speed, float32[] tx_beamwidths, float32[] rx_beamwidths",
    f"{_MARINE}/SonarImageData": "bool is_bigendian, uint32 dtype, uint32 beam_count, uint8[] data",
    f"{_MARINE}/Dvl": f"{_HEADER}, uint8 velocity_mode, uint8 dvl_type, geometry_msgs/Vector3 velocity, "
    "float64[9] velocity_covar, float64 altitude, float64 course_gnd, float64 speed_gnd, uint8 num_good_beams, "
    "float32 sound_speed, bool beam_ranges_valid, bool beam_velocities_valid, geometry_msgs/Vector3[4] beam_unit_vec, "
    "float64[4] range, float32[4] range_covar, float32[4] beam_quality, float32[4] beam_velocity, "
    "float32[4] beam_velocity_covar",
    f"{_COLA}/NavSts": f"{_HEADER}, DecimalLatLon global_position, DecimalLatLon origin, NED position, "
    "float32 altitude, geometry_msgs/Point body_velocity, RPY orientation, RPY orientation_rate, "
    "NED position_variance, RPY orientation_variance",
    f"{_COLA}/DecimalLatLon": "float64 latitude, float64 longitude",
    f"{_COLA}/NED": "float64 north, float64 east, float64 depth",
    f"{_COLA}/RPY": "float32 roll, float32 pitch, float32 yaw",
    "smarc_msgs/msg/Sidescan": f"{_HEADER}, uint8 type, uint32 time, uint8 frequency_id, int16 gain, "
    "uint16 decimation, float32 max_duration, uint8[] port_channel, uint8[] starboard_channel, "
    "uint8[] port_channel_angle_high, uint8[] port_channel_angle_low, uint8[] starboard_channel_angle_high, "
    "uint8[] starboard_channel_angle_low, uint8[] extra_channel",
}
DEFINITIONS = {name: fields.replace(", ", "\n") for name, fields in _FIELDS.items()}
