"""BUILD cannot read pyproject.toml, so it repeats the dependencies' names."""

import ast
import tomllib

from packaging.requirements import Requirement

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def read_build_list(variable_name):
    # Starlark's syntax is a subset of Python's.
    for statement in ast.parse((ROOT / "BUILD").read_text()).body:
        if isinstance(statement, ast.Assign) and statement.targets[0].id == variable_name:
            return set(ast.literal_eval(statement.value))
    raise KeyError(variable_name)


def get_package_names(requirements):
    return {Requirement(requirement).name for requirement in requirements}


def test_library_target_has_every_dependency():
    assert get_package_names(PROJECT["dependencies"]) - read_build_list("DEPENDENCIES") == set()


def test_test_targets_have_every_dev_dependency_except_linters():
    missing = get_package_names(PROJECT["optional-dependencies"]["dev"]) - read_build_list("TEST_DEPENDENCIES")
    assert missing <= {"import-linter", "mypy", "ruff"}
