"""Would a fresh checkout work? Not if the code newly imports a package that the manifest does not declare.

Such a package is often installed by chance, as a dependency of some tool, so every check passes.
"""

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.manifests import UndeclaredImport, is_own
from goal_auditor.languages.roles import role_of

LOOK_UP_TIMEOUT_S = 30


async def undeclared_dependencies(runner: CheckRunner) -> list[Finding]:
    roots = {}
    for path in runner.change.paths:
        if role_of(path) == "source" and is_own(path):
            root = runner.new.root(path)
            if root is not None:
                roots[path] = root
    first_imports: dict[tuple[str, str], UndeclaredImport] = {}
    for language in LANGUAGES:
        own = {path: root for path, root in roots.items() if path.endswith(language.suffixes)}
        for found in language.undeclared_imports(runner.change, own, runner.root):
            first_imports.setdefault((found.package, found.manifest), found)
    findings = []
    for found in first_imports.values():
        if not await _has_another_name(runner, found):
            message = (
                f"The code now imports `{found.package}`, which {found.manifest} does not declare, so a fresh "
                "install may lack it. Declare it, or do without it."
            )
            findings.append(new_finding("dependency_not_declared", message, found.file, found.line))
    return findings


async def _has_another_name(runner: CheckRunner, found: UndeclaredImport) -> bool:
    if found.look_up is None:
        return False
    async with runner.box() as box:
        return (await box.run(found.look_up, timeout_s=LOOK_UP_TIMEOUT_S)).ok
