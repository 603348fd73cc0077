"""The packages that changed Python code newly imports, and that no manifest declares.

A package is imported by one name and declared by another, and only an installed copy says for sure which
belong together. So names are first matched by custom and by a table. What is left comes with a command
that asks the project's own interpreter.
"""

import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Change, Tree
from goal_auditor.languages.manifests import UndeclaredImport, read_toml, table
from goal_auditor.languages.paths import folders_above, in_test_folder, join
from goal_auditor.languages.python.detection import dependencies, interpreter
from goal_auditor.languages.syntax import field_text, line_of, parts

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# The project may run on an older or a newer Python than ours.
_STANDARD = sys.stdlib_module_names | set(
    "aifc annotationlib asynchat asyncore audioop binhex cgi cgitb chunk compression crypt distutils "  # noqa: SIM905
    "formatter imghdr imp lib2to3 mailcap msilib nis nntplib ossaudiodev parser pipes smtpd sndhdr spwd "
    "sunau symbol telnetlib test uu xdrlib".split()
)
_DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "crypto": "pycryptodome",
    "cv2": "opencv",
    "dns": "dnspython",
    "fitz": "pymupdf",
    "git": "gitpython",
    "grpc": "grpcio",
    "mpl_toolkits": "matplotlib",
    "mysqldb": "mysqlclient",
    "pil": "pillow",
    "pkg_resources": "setuptools",
    "rest_framework": "djangorestframework",
    "skimage": "scikit_image",
    "sklearn": "scikit_learn",
}
_CONDITIONS = ("try_statement", "if_statement")
_NOT_SHIPPED = re.compile(r"(?:^|/)(?:scripts?|tools|ci|notebooks)/")
_LISTS = ("requirements.txt", "requirements.in", "requirements/base.txt", "Pipfile", "environment.yml")
_READ_AS_WORDS = ("setup.py", "setup.cfg", "environment.yml", "environment.yaml", "pixi.toml")
_LOOK_UP = """
import importlib.metadata as metadata, importlib.util, re, sys
module, declared, newly_declared = sys.argv[1], sys.argv[2].split(), sys.argv[3]
if newly_declared and not importlib.util.find_spec(module):
    sys.exit(0)  # it is not installed, and may come with what the change declares
for package in metadata.distributions():
    if re.sub(r"[-.]", "_", package.metadata["Name"] or "").lower() in declared:
        tops = [file.parts[0].partition(".")[0] for file in package.files or ()]
        if module in tops + (package.read_text("top_level.txt") or "").split():
            sys.exit(0)
sys.exit(1)
"""


def undeclared_imports(
    change: Change, roots: Mapping[str, "SgNode"], project: Path
) -> Iterator[UndeclaredImport]:
    tree, before = change.after, change.before
    candidates = []
    for path, root in roots.items():
        if not _NOT_SHIPPED.search(path) and "# /// script" not in root.text():
            candidates += [(path, module, line) for module, line in _required_modules(root)]
    if not candidates or before is None:
        return
    own, declared = _own_names(tree), _declared(tree)
    newly_declared = _listed(tree) - _listed(before)
    for path, module, line in candidates:
        if module in own or any(_provides(name, module) for name in declared):
            continue
        manifest = _manifest_of(tree, path)
        if manifest and not _was_imported(before, module):
            python = interpreter(project, ".")
            look_up = shlex.join(
                [python, "-I", "-c", _LOOK_UP, module, " ".join(declared), " ".join(newly_declared)]
            )
            yield UndeclaredImport(path, line, module, manifest, look_up)


def _required_modules(root: "SgNode") -> Iterator[tuple[str, int]]:
    """An import under a condition is optional, or only for types or for some platform."""
    for node in root.find_all(any=[{"kind": "import_statement"}, {"kind": "import_from_statement"}]):
        if any(map(_is_condition, node.ancestors())):
            continue
        names = [field_text(node, "module_name")]
        if node.kind() == "import_statement":
            names = [part.text() for part in parts(node)]
        for name in names:
            module = re.split(r"[.\s]", name)[0]
            if module and module not in _STANDARD and not module.startswith("_"):
                yield module, line_of(node)


def _is_condition(node: "SgNode") -> bool:
    return node.kind() in _CONDITIONS or (
        node.kind() == "with_statement" and "suppress" in parts(node)[0].text()
    )


def _own_names(tree: Tree) -> set[str]:
    """Any folder may be on the import path, and a module may be built from a file of another kind."""
    names = set()
    for path in tree.entries:
        if path.endswith((".py", ".pyi", ".pyx", ".so", ".c", ".cpp", ".rs", ".proto")):
            *folders, name = path.split("/")
            stem = name.partition(".")[0]
            names.update([*folders, stem, f"{stem}_pb2", f"{stem}_pb2_grpc"])
    for path in tree.named("pyproject.toml"):
        names.add(_normal(str(table(read_toml(tree, path), "project").get("name"))))
    return names


def _listed(tree: Tree) -> set[str]:
    return set(map(_normal, dependencies(tree)))


def _declared(tree: Tree) -> set[str]:
    """A set-up script may compute its list, so each of its words counts."""
    names = _listed(tree)
    for path in tree.named(*_READ_AS_WORDS):
        names.update(map(_normal, re.findall(r"[A-Za-z][\w.-]*", tree.text(path) or "")))
    return names


def _normal(name: str) -> str:
    return re.sub(r"[-.]", "_", name).lower()


def _provides(distribution: str, module: str) -> bool:
    """Such as `PyYAML`, `python-dateutil`, `psycopg2-binary` or `google-cloud-storage`."""
    module = module.lower()
    spellings = {module, f"py{module}", f"{module}py", _DISTRIBUTIONS.get(module, module)}
    return any(f"_{spelling}_" in f"_{distribution}_" for spelling in spellings)


def _manifest_of(tree: Tree, path: str) -> str | None:
    """The nearest file that is meant to list the dependencies. One that only configures tools is not."""
    for folder in folders_above(path):
        pyproject = join(folder, "pyproject.toml")
        settings = read_toml(tree, pyproject)
        project = table(settings, "project")
        if pyproject in tree and not settings:
            return None
        if table(settings, "tool", "poetry") or (
            project and "'dependencies'" not in str(project.get("dynamic"))
        ):
            return pyproject
        for name in (*_LISTS, "setup.py"):
            if join(folder, name) in tree:
                return join(folder, name)
        if "[options]" in (tree.text(join(folder, "setup.cfg")) or ""):
            return join(folder, "setup.cfg")
    return None


def _was_imported(before: Tree, module: str) -> bool:
    statement = re.compile(rf"^[ \t]*(?:from|import(?: .*,)?) +{module}\b", re.MULTILINE)
    for path in before.entries:
        is_test = in_test_folder(path) or "test" in posixpath.basename(path).replace(".", "_").split("_")
        if path.endswith(".py") and not is_test and statement.search(before.text(path) or ""):
            return True
    return False
