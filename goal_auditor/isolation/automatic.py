"""`--setup auto`: the image and the setup command that a project's own files call for.

Each language gives a recipe. The first one's image is the base, and the runtimes of the others are copied
into it, so a Python back end and its Node front end share one box.
"""

from dataclasses import replace

from goal_auditor.core.tree import Tree
from goal_auditor.isolation.protocol import SandboxOptions
from goal_auditor.languages import toolchains

AUTOMATIC = "auto"


def with_automatic_setup(options: SandboxOptions, tree: Tree) -> SandboxOptions:
    """An `image` that the user named stays, and must then hold the runtimes itself."""
    recipes = []
    for toolchain in toolchains():
        recipe = toolchain.recipe(tree)
        if recipe:
            recipes.append(recipe)
    recipes.sort(key=lambda recipe: bool(recipe.parts))
    lines = []
    for recipe in recipes:
        for command in recipe.commands:
            lines.append(f"{{ {command}; }} || exit")
    options = replace(options, setup="\n".join(lines) or "true")
    if options.image or not recipes:
        return options
    return replace(options, image=recipes[0].image, more_runtimes=tuple(recipes[1:]))
