"""Changes between repeat sidescan surveys."""
