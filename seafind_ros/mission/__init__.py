"""What a mission does with a contact: revisits and acoustic reports."""
