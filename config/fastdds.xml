<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS sends through 512 kB of shared memory by default, which one raw frame overruns twenty times.
  This adds a larger segment, and leaves the network transports and the discovery range as they are.
  It is the sender's segment that counts: give this file to the camera driver, as FASTRTPS_DEFAULT_PROFILES_FILE.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_frames</transport_id>
      <type>SHM</type>
      <segment_size>50000000</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="seafind" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_frames</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
