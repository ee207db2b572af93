"""Co-registration of a pass with an earlier one."""
