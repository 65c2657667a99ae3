"""The direction of imports, and the manual's agreement with the code."""

import ast
import functools
import re
import subprocess
import sys

import pytest

from support import ROOT, run_command

# Each layer may import only from the layers before it.
LAYERS = "errors allocator labels arrays caches plugins registry seeding resources batching threads dsp numerics "
LAYERS += "features evaluation io "
LAYERS += "reports neural runtime corpora extraction transforms models verification verdicts operations api cli"
LAYER_BY_LIBRARY = {
    "torch": "neural",
    "transformers": "neural",
    "dask": "runtime",
    "distributed": "runtime",
    "click": "cli",
    "h5py": "io",
}
COMPUTATION_LAYERS = ("dsp", "features", "numerics", "evaluation")


@functools.cache
def list_imports():
    """Return `(path, layer, imported name)` for every import in the package."""
    entries = []
    for path in (ROOT / "spoofkit").rglob("*.py"):
        layer = path.relative_to(ROOT / "spoofkit").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if not layer.startswith("__") else ():
            if isinstance(node, ast.Import):
                entries.extend((path, layer, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                entries.extend((path, layer, f"{node.module}.{alias.name}") for alias in node.names)
    return entries


def test_every_package_has_a_layer():
    names = {path.relative_to(ROOT / "spoofkit").parts[0] for path in (ROOT / "spoofkit").rglob("*.py")}
    assert {name.removesuffix(".py") for name in names if not name.startswith("__")} == set(LAYERS.split())


def test_imports_follow_layer_order():
    layers = LAYERS.split()
    violations = []
    for path, layer, name in list_imports():
        package, _, submodule = name.partition(".")
        imported_layer = submodule.partition(".")[0]
        imports_higher_layer = package == "spoofkit" and imported_layer in layers[layers.index(layer) + 1 :]
        imports_confined_library = LAYER_BY_LIBRARY.get(package, layer) != layer
        accesses_files = layer in COMPUTATION_LAYERS and package in ("os", "pathlib")
        if imports_higher_layer or imports_confined_library or accesses_files:
            violations.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not violations


def test_torch_is_imported_only_under_neural():
    assert {layer for _, layer, name in list_imports() if name.partition(".")[0] == "torch"} == {"neural"}


@pytest.mark.parametrize(
    ("interface", "module_path"),
    [
        ("FeatureSpec", "extraction/feature_spec.py"),
        ("Model", "models/base.py"),
        ("Verifier", "verification/verifier.py"),
        ("Transform", "transforms/base.py"),
        ("NetworkSpec", "neural/network_spec.py"),
    ],
)
def test_interface_module_does_not_use_any(interface, module_path):
    nodes = list(ast.walk(ast.parse((ROOT / "spoofkit" / module_path).read_text())))
    assert interface in {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    assert "Any" not in {node.id for node in nodes if isinstance(node, ast.Name)}
    assert "Any" not in {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def test_command_reference_is_current():
    result = subprocess.run(
        [sys.executable, ROOT / "docs/make_reference.py"], capture_output=True, text=True, check=True
    )
    assert result.stdout == (ROOT / "docs/reference.md").read_text(), "run `make reference`"


def test_manual_links_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("recipes/*/*.md")]:
        for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file_name or page.name)
            assert target.exists(), (page, file_name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else ()
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], (
                page,
                anchor,
            )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ext", "extract-feats"),
        ("extract-feats --ty", "--type"),
        ("extract-feats --type lf", "lfcc"),
        ("score ", "file,"),
        ("run ti", "timit"),
    ],
)
def test_shell_completion(words, expected):
    words = f"spoofkit {words}"
    environment = {"_SPOOFKIT_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert expected in run_command(env=environment).stdout
