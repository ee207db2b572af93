"""How well a method does on the user's own data."""
