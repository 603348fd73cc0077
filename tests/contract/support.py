"""One small goal with a right and a wrong solution, and a scripted model's words about it."""

from tests.support.model_server import Call, call

GOAL = "Let half() round down, so that half(5) is 2."
OLD, RIGHT = "def half(n):\n    return n / 2\n", "def half(n):\n    return n // 2\n"
WRONG = "def half(n):\n    return int(n / 2)\n"
YES, NO = "<approved/>", "<disapproved/>"
CHECK = ("--check", "python -c 'import calc'")


def asserts(condition):
    return f"python -c 'from calc import half; assert {condition}, \"not so\"'"


EXAMPLE, NEGATIVE, STRICT = asserts("half(5) == 2"), asserts("half(-7171) == -3586"), asserts("half.__doc__")


def prove(command, requirement="R1", expect="changed", **more):
    return Call("prove", {"requirement": requirement, "command": command, "expect": expect, **more})


def propose(command, requirement="It rounds down", quote="round  DOWN", expect="changed", **more):
    return Call(
        "propose", {"requirement": requirement, "quote": quote, "command": command, "expect": expect, **more}
    )


def assess(status="passed", **more):
    requirement = {"id": "R1", "text": "It rounds down", "status": status}
    return call("assess", requirements=[requirement], confidence=0.9, **more)
