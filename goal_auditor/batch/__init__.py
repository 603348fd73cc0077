"""Many audits, on Dask. The client owns the two files; workers own the repositories and the keys."""
