"""Change detection between two passes: by their images, or by the objects in them."""
