"""No module depends on another having been imported before it."""

import subprocess
import sys

from tests.conftest import ROOT

# Libraries stay loaded and our compiled code is kept, so this takes seconds where a process each would take minutes.
EACH_FIRST = """
import functools, importlib, importlib.machinery, pathlib, sys

loader = importlib.machinery.SourceFileLoader
loader.get_code = functools.cache(loader.get_code)
for path in sorted(pathlib.Path("zeekml").rglob("*.py")):
    name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
    if name != "zeekml.__main__":
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == "zeekml"]:
            del sys.modules[loaded]
        importlib.import_module(name)
        print(name)
"""


def test_each_module_can_be_imported_first():
    said = subprocess.run([sys.executable, "-c", EACH_FIRST], cwd=ROOT, capture_output=True, text=True)
    assert said.returncode == 0, said.stderr
    assert {"zeekml.settings", "zeekml.incidents.allowlist"} < set(said.stdout.split())
