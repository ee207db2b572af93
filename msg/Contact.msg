# Stable within a dive. When two contacts prove to be one, the older id stays and the other moves to merged_ids.
uint32 id
uint32[] merged_ids
# anomaly, appeared or disappeared
string kind
# From 0 to 1. It ranks contacts, and is not a calibrated probability.
float64 confidence
float64 score

# In the present dive's navigation: steer by this.
SeabedBox seabed
# For a change, its place in the baseline's navigation. Only the georeferenced half holds.
SeabedBox baseline
float64 length_m
float64 width_m
# If false, no frame held the whole object, and it may be larger.
bool seen_whole

uint32 sightings
builtin_interfaces/Time first_seen
builtin_interfaces/Time last_seen
