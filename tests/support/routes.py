"""Who may use each route. A route that is not listed here fails the tests."""

import re
from typing import NamedTuple

from django.urls import get_resolver, reverse

from lookupsite.tenants.models import Role

VIEWER, EDITOR, ADMIN = Role

# By the least role that may read a route, and the least that may write to it.
_TABLE = {
    (VIEWER, VIEWER): """
        api: export-list pipeline-enrich pipeline-ingest pipeline-explain
        enrichment: export
        rules: try
        tenants: tokens leave
    """,
    (VIEWER, EDITOR): """
        api: lookup-list lookup-preview lookup-template lookup-totals lookup-detail lookup-edits
        api: lookup-refresh lookup-restore lookup-used-by tag-list export-detail export-file
        api: table-csv table-xlsx table-jsonl table-parquet link-list link-detail
        api: table-arrow pipeline-snapshot review-list version-reject
        enrichment: reviews elsewhere end_link
        api: version-list version-detail version-activate version-diff version-finding
        api: version-health version-original version-retry version-rows impact-list
        api: pipeline-list pipeline-import pipeline-detail pipeline-export pipeline-pause
        api: pipeline-preview pipeline-resume pipeline-sample pipeline-usage match-rate-list
        api: revision-list revision-detail revision-restore
        api: run-list run-preview run-detail run-ambiguous run-cancel run-explain run-fix run-fixes
        api: run-input run-output run-rejects run-rerun run-retry run-rows run-summary
        api: run-totals run-totals-csv run-totals-xlsx
        api: run-unmatched run-worksheet watch-list watch-detail watch-check
        api: watch-arrivals watch-arrivals
        api: download-list download-detail download-file bucket-list token-list
        enrichment: overview removed dictionary empty_template detail item version changes health
        enrichment: progress original export_progress template_outcome
        rules: list detail pause resume delete yaml export delete_sample rules preview
        rules: history revision restore
        ingestion: list preview detail rows explain rejects original rerun cancel retry delete
        ingestion: totals totals_csv totals_xlsx
        ingestion: unmatched worksheet merge ambiguous fix impact pipeline_runs watches
        ingestion: check_watch stop_watch adapt watch parts keep watch parts keep
        api: grant-list pipeline-destination pipeline-destination-test
        rules: usage destination
        tenants: grants
        api: lookup-refresh-check
        enrichment: check_refresh
        files: downloads download link
        tenants: home usage
    """,
    (EDITOR, EDITOR): """
        api: upload-list upload-detail upload-finish
        enrichment: create template tags edit remove restore refresh new_version activate discard
        enrichment: retry edits typed
        rules: create import settings sample new_rule edit_rule edit_destination
        ingestion: create new_watch weigh
        files: uploads upload finish_upload
    """,
    (VIEWER, ADMIN): """
        api: lookup-prune
        api: member-list member-detail invitation-list invitation-detail tenant tenant-usage
        tenants: members set_role remove_member withdraw
    """,
    (ADMIN, ADMIN): """
        api: audit-list
        enrichment: prune review
        tenants: audit rename
    """,
}
ROLES = {
    f"{namespace}{name}": roles
    for roles, lines in _TABLE.items()
    for namespace, *names in map(str.split, lines.strip().splitlines())
    for name in names
}
FOR_THE_OWNER_OR_AN_ADMIN = {"api:token-detail", "tenants:revoke_token"}
FOR_ANYONE_SIGNED_IN = {"home", "choose_tenant", "password_change"}
FOR_OPERATORS = {"join_tenant"}  # and all of the admin
FOR_THE_HOLDER_OF_A_LINK = {
    "read_link",
    "invitation",
    "sign_in_link",
    "password_reset_confirm",
    "upload_part",
}
PUBLIC = {
    "sign_in",
    "sign_in_again",
    "single_sign_on",
    "openid_connect_callback",
    "provider_sign_out",
    "admin_sign_in",
    "session",
    "sign_out",
    "password_reset",
    "api_schema",
    "api_docs",
    "unknown_route",
}


class Route(NamedTuple):
    name: str
    pattern: str
    methods: list[str]

    @property
    def is_api(self):
        return self.name.startswith("api:")

    @property
    def parameters(self):
        """Each with the word before it in the address, which says what kind of id it takes."""
        found = re.findall(r"([\w-]+)/(?:\(\?P)?<(?:\w+:)?(\w+)>", self.pattern)
        return {name: kind for kind, name in found}

    def address(self, ids):
        return reverse(
            self.name, kwargs={name: ids[kind] for name, kind in self.parameters.items()}
        )


def every_route(resolver=None, prefix="", namespace=""):
    for each in (resolver or get_resolver()).url_patterns:
        pattern = prefix + str(each.pattern).lstrip("^")
        if hasattr(each, "url_patterns"):
            yield from every_route(
                each, pattern, f"{each.namespace}:" if each.namespace else namespace
            )
        else:
            yield Route(f"{namespace}{each.name}", pattern, _methods(each.callback))


def _methods(view):
    if not hasattr(view, "cls"):
        return ["get", "post"]
    offered = getattr(view, "actions", None) or dir(view.cls)
    return [method for method in ("get", "post", "put", "patch", "delete") if method in offered]
