"""What can be known about the Docker files without running them."""

import re
import shlex

import yaml
from django.core.management import get_commands, load_command_class

from tests.support.server import ROOT

COMPOSE_TEXT = (ROOT / "docker-compose.yml").read_text()
COMPOSE = yaml.safe_load(COMPOSE_TEXT)
SERVICES = COMPOSE["services"]


def test_every_lasting_service_has_a_health_check_and_waits_for_real_ones():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["setup"]
    assert {name for s in SERVICES.values() for name in s.get("depends_on", [])} <= SERVICES.keys()


def test_no_secret_has_a_default_and_the_manual_makes_each():
    secrets = set(re.findall(r"\$\{(\w*(?:PASSWORD|KEY))(..)", COMPOSE_TEXT))
    assert {mark for _, mark in secrets} == {":?"}
    recipe = re.search(r"for name in (.*); do", (ROOT / "docs/deployment.md").read_text())[1]
    assert set(recipe.split()) == {name for name, _ in secrets}


def test_data_is_on_volumes_ports_are_local_and_workers_can_be_scaled():
    mounts = [mount for service in SERVICES.values() for mount in service.get("volumes", [])]
    assert {mount.split(":")[0] for mount in mounts} == COMPOSE["volumes"].keys()
    assert all(p.startswith("127.0.0.1:") for s in SERVICES.values() for p in s.get("ports", []))
    assert not {"ports", "container_name", "volumes"} & SERVICES["worker"].keys()


def test_its_commands_and_variables_exist():
    lines = SERVICES["setup"]["command"][-1].split("&&")
    commands = [SERVICES[name]["command"] for name in ("web", "worker", "scheduler")]
    for program, name, *options in [*map(shlex.split, lines), *commands]:
        load_command_class(get_commands()[name], name).create_parser(program, name).parse_args(
            options
        )
    manual = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in SERVICES["web"]["environment"] if f"`{name}`" not in manual] == []


def test_the_image_is_not_root_and_is_given_every_package():
    assert re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    packages = {path.parent.name for path in ROOT.glob("*/apps.py")}
    assert packages | {"pyproject.toml", "requirements"} <= set(allowed)
