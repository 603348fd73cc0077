import unittest

from slugs import slugify


class SlugifyTest(unittest.TestCase):
    def test_words(self):
        assert slugify("Release notes") == "release-notes"
