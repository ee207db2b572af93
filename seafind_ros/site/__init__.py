"""A site: the lasting catalogue of the objects that several dives have seen."""
