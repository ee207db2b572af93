"""From sightings to one contact an object."""
