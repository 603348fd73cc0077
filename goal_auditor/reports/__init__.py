"""Reports and progress, for people and for other programs."""
