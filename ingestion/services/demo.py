"""The demo tenant's made-up data: a bill in parts, GeoIP on an event, and a change to review."""

import random
from collections.abc import Iterator

from enrichment.models import Lookup
from enrichment.services.reviews import set_review
from enrichment.services.versions import add_version, create_lookup
from ingestion.services.runs import start_run
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.files.models import StoredFile
from lookupsite.files.sets import file_set
from lookupsite.files.uploads import receive_bytes
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import acting, current_tenant
from rules.services.pipelines import apply_pipeline
from rules.services.samples import give_sample, records_in_events

TOWERS = """\
Service,Tower,Owner
Virtual Machines,Compute,Platform
Container Cluster,Compute,Platform
Functions,Compute,Applications
Object Storage,Storage,Platform
Block Storage,Storage,Platform
Backup Vault,Storage,Operations
Managed SQL,Database,Data
Document Database,Database,Data
Data Warehouse,Analytics,Data
Load Balancer,Network,Operations
Content Delivery,Network,Applications
Key Management,Security,Operations
Log Analytics,Monitoring,Operations
"""

SHARES = """\
Service,Team,Percent
Log Analytics,shop,50
Log Analytics,search,30
Log Analytics,research,20
"""

# From the ranges that are set aside for documentation.
NETWORKS = """\
network,country,city
192.0.2.0/24,Chile,Arica
198.51.100.0/24,Norway,Bergen
2001:db8::/32,Kenya,Mombasa
"""
EVENT = b'{"client": {"ip": "198.51.100.7"}, "path": "/basket", "status": 200}'

# As the bill writes them, with a usual cost. The last five are left for the user to map.
SERVICES = {
    "Virtual Machines": 42,
    "Container Cluster": 25,
    "FUNCTIONS": 3,
    "Object Storage": 12,
    "Block Storage": 9,
    "Managed SQL": 30,
    "Document Database": 11,
    "Data Warehouse": 21,
    "Load Balancer": 5,
    "Log Analytics": 8,
    "Model Training": 28,
    "Virtual Machine": 14,
    "Message Queue": 6,
    "KeyManagement": 2,
    "Support Plan": 10,
}

BILL = {
    "name": "Cloud bill",
    "description": "Gives each line of the bill its team and tower, and shares out logging.",
    "tags": ["finops"],
    "weight": "Cost",
    "totals": {"by": ["Team", "Tower"], "sum": ["Cost"]},
    "rules": [
        {
            "name": "Team from tags",
            "type": "extract",
            "from": "Tags",
            "json_key": "team",
            "field": "Team",
        },
        {
            "name": "Tower from service",
            "lookup": "Service towers",
            "match": [{"field": "Service Name", "column": "Service", "ignore_case": True}],
            "output": [
                {"field": "Tower", "column": "Tower", "default": "Unmapped"},
                {"field": "Owner", "column": "Owner"},
            ],
        },
        {
            "name": "Share out logging",
            "lookup": "Shared costs",
            "when": {"field": "Team", "op": "is_empty"},
            "match": [{"field": "Service Name", "column": "Service"}],
            "pick": "split",
            "share": "Percent",
            "amounts": ["Cost"],
            "round": 2,
            "output": [{"field": "Team", "column": "Team"}],
        },
    ],
}

WEB_LOGS = {
    "name": "Web logs",
    "description": "Adds the client's country and city to each event.",
    "tags": ["security"],
    "rules": [
        {
            "name": "Locate the client",
            "lookup": "GeoIP",
            "match": [{"field": "client.ip", "column": "network", "op": "cidr"}],
            "output": [
                {"field": "geo.country", "column": "country"},
                {"field": "geo.city", "column": "city"},
            ],
        }
    ],
}


def load() -> None:
    """Only into an empty tenant, so that what its users have changed or removed stays so."""
    if Lookup.objects.exists():
        return
    with in_process():  # a rule needs its table to be ready
        _lookup("Service towers", TOWERS, ["Service"], "finops", "Each service's tower and owner.")
        _lookup("GeoIP", NETWORKS, ["network"], "security", "Made-up places for example networks.")
        shares = _lookup(
            "Shared costs", SHARES, ["Service", "Team"], "finops", "Who pays for common services."
        )
    give_sample(apply_pipeline(WEB_LOGS)[0], records_in_events(EVENT, lines=False))
    pipeline, _ = apply_pipeline(BILL)
    choose = random.Random(1)
    parts = [_file(f"september-bill-{n}.csv", "".join(_bill(n, choose))) for n in (1, 2, 3)]
    start_run(pipeline, file_set(parts))

    set_review(shares, True)
    proposal = SHARES.replace("shop,50", "shop,40").replace("research,20", "research,30")
    with acting(current_tenant(), name="Demo data"):  # nobody can approve their own change
        add_version(shares, _file("shares.csv", proposal), ImportSpec(), "Research logs more now")


def _lookup(name: str, text: str, key: list[str], tag: str, description: str) -> Lookup:
    file = _file(f"{name}.csv", text)
    return create_lookup(name, file, ImportSpec(key=key), description=description, tags=[tag])


def _file(name: str, text: str) -> StoredFile:
    return receive_bytes(name, text.encode())


def _bill(part: int, choose: random.Random) -> Iterator[str]:
    """Ten days of it. Logging has no team."""
    yield "Date,Account,Region,Service Name,Cost,Tags\n"
    for day in range(10 * part - 9, 10 * part + 1):
        for account, team in (("001042", "shop"), ("001077", "search"), ("002310", "research")):
            for service, usual in SERVICES.items():
                region = choose.choice(["eu-north", "eu-west", "us-east"])
                tags = "" if service == "Log Analytics" else f'"{{""team"": ""{team}""}}"'
                cost = usual * choose.uniform(0.5, 1.5)
                yield f"2026-09-{day:02},{account},{region},{service},{cost:.2f},{tags}\n"
