"""Print a pin for the oldest declared version of each package that users install, but torch."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for_users = [extras[name] for name in extras if name not in ("test", "dev", "bench")]
for requirements in [project["dependencies"], *for_users]:
    for requirement in requirements:
        name, minimum = requirement.split(">=")
        if name != "torch":
            print(f"{name}=={minimum}")
