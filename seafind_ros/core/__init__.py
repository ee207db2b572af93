"""What every part shares: records, results, settings, errors, limits and files."""
