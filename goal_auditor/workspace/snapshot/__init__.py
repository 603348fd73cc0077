"""The files on disk: which of them count, their digests, and copies saved as baselines."""
