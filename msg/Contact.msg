string TENTATIVE=tentative
string CONFIRMED=confirmed
string DISMISSED=dismissed

# Stable within a dive. When two contacts prove to be one, the older id stays and the other moves to merged_ids.
uint32 id
uint32[] merged_ids
# anomaly, target, appeared or disappeared. A target or a change keeps its kind when the camera sees it too.
string kind
string state
# The chance that there is an object here.
float64 confidence
float64 score
string note

# In odometry as it stands now, after every fix, jump and reset: steer by this. Not located, if no sighting was.
SeabedBox seabed
# Of the latitude and longitude, in square metres, row by row: east, then north. NaN unless georeferenced.
float64[4] covariance
# For a change, its place in the baseline's navigation. Only the georeferenced half holds.
SeabedBox baseline
float64 length_m
float64 width_m
# From a target's shadow; otherwise NaN.
float64 height_m
# If false, no frame held the whole object, and it may be larger.
bool seen_whole

uint32 camera_sightings
uint32 sidescan_sightings
builtin_interfaces/Time first_seen
builtin_interfaces/Time last_seen
# Its best picture, as JPEG. Only the list service fills this in.
uint8[] thumbnail

# Empty unless contacts.site is set. Otherwise new, known, or unsure: while it is in view, before there is a fix, and
# where it may be one of the site's contacts but cannot be told from a neighbour.
string site_status
# If it is known: its lasting id in the site, and the class that an operator gave it. Otherwise 0, and empty.
uint32 site_id
string site_class
