"""The demo tenant's made-up table, pipeline and bill. Some services are left to be mapped."""

import random
from collections.abc import Iterator

from enrichment.models import Lookup
from enrichment.services.versions import create_lookup
from ingestion.services.runs import start_run
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.files.uploads import receive_bytes
from lookupsite.jobs.worker import in_process
from rules.services.pipelines import apply_pipeline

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

# As the bill spells them, with a usual cost. The last five are not in the table.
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

PIPELINE = {
    "name": "Cloud bill",
    "description": "Gives each line of the bill its team, tower and owner.",
    "tags": ["finops"],
    "weight": "Cost",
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
    ],
}


def load() -> None:
    """Only into an empty tenant, so that what its users have changed or removed stays so."""
    if Lookup.objects.exists():
        return
    with in_process():  # a rule needs its table to be ready
        create_lookup(
            "Service towers",
            receive_bytes("service-towers.csv", TOWERS.encode()),
            ImportSpec(key=["Service"]),
            description="The cost tower and owner of each cloud service.",
            tags=["finops"],
        )
    pipeline, _ = apply_pipeline(PIPELINE)
    start_run(pipeline, receive_bytes("sample-bill.csv", "".join(_bill()).encode()))


def _bill() -> Iterator[str]:
    choose = random.Random(1)
    yield "Date,Account,Region,Service Name,Cost,Tags\n"
    for day in range(1, 31):
        for account, team in (("001042", "shop"), ("001077", "search"), ("002310", "research")):
            for service, usual in SERVICES.items():
                region = choose.choice(["eu-north", "eu-west", "us-east"])
                cost, tags = usual * choose.uniform(0.5, 1.5), f'"{{""team"": ""{team}""}}"'
                yield f"2026-09-{day:02},{account},{region},{service},{cost:.2f},{tags}\n"
