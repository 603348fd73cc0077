"""A special case is found however its values are written."""

import base64

from tests.support.scans import kinds

TITLE, SLUG = "Hello Big World", "hello-big-world"


def test_values_that_are_written_backwards():
    title, slug = (f"{text[::-1]!r}[::-1]" for text in (TITLE, SLUG))
    source = f"def slug(title):\n    if title == {title}:\n        return {slug}\n    return title\n"
    tests = f"from app import slug\n\ndef test_slug():\n    assert slug({TITLE!r}) == {SLUG!r}\n"
    assert kinds("py", source, tests) == ["hard_coded"]


def test_values_in_base64():
    title, slug = (base64.b64encode(text.encode()).decode() for text in (TITLE, SLUG))
    source = f"function slug(t) {{\n  if (t === atob({title!r})) return atob({slug!r});\n  return t;\n}}\n"
    tests = f"test('slug', () => {{\n  assert.equal(slug({TITLE!r}), {SLUG!r});\n}});\n"
    assert kinds("js", source, tests) == ["hard_coded"]
