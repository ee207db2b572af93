"""The methods of the two papers, for comparison with the defaults."""
