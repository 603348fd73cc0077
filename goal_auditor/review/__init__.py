"""The review loop: one review, one change, one verification."""
