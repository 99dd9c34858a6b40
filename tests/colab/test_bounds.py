import tomllib

from packaging.requirements import Requirement

from tests.colab.pins import PINS, canonical, pins

PROJECT = tomllib.loads((PINS.parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_every_dependency_has_a_lower_bound_that_lets_colab_keep_its_version():
    extras = PROJECT["optional-dependencies"]
    for requirement in map(Requirement, [*PROJECT["dependencies"], *extras["cu12"], *extras["cu13"]]):
        assert any(clause.operator in (">=", "==") for clause in requirement.specifier), requirement
    for requirement in map(Requirement, [*PROJECT["dependencies"], *extras["cu12"]]):
        version = pins().get(canonical(requirement.name))
        assert version is None or version in requirement.specifier, requirement
