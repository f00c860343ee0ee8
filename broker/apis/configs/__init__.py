"""Settings as the admin APIs see them: resources of several kinds, each with overrides stored in the metadata."""
