"""The seafind command."""
