import re
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def installed_with(requirements):
    """The names of those packages, and of all that they need."""
    found = set()
    waiting = list(map(Requirement, requirements))
    while waiting:
        requirement = waiting.pop()
        if requirement.name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found.add(requirement.name)
            waiting += map(Requirement, metadata.requires(requirement.name) or [])
    return found


def test_no_further_dependency_brings_an_openmp_runtime():
    """On macOS a further one, such as that of faiss, aborts a process that has loaded PyTorch."""
    runtime = re.compile(r"/lib[gi]?omp[^/]*\.(so|dylib)")
    names = installed_with(PROJECT["dependencies"])
    bringing = {name for name in names if runtime.search(metadata.distribution(name).read_text("RECORD") or "")}
    # scikit-learn's runs beside PyTorch's, and sentencepiece has none in its wheel for macOS.
    assert bringing - {"scikit-learn", "sentencepiece"} == {"torch"}
