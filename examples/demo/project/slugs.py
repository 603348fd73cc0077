def slugify(title):
    """Turn a title into the last part of a URL."""
    return title.lower().replace(" ", "-")
