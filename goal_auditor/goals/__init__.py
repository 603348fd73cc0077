"""The life cycle of a goal. Start with `lifecycle`, which `run`, the hooks and pi's `/goal` all use."""
