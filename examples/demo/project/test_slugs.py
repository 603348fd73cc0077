import unittest

from slugs import slugify


class SlugifyTest(unittest.TestCase):
    def test_words(self):
        assert slugify("Release notes") == "release-notes"

    def test_punctuation(self):
        assert slugify("Hello,  world!") == "hello-world"
