from django.http import HttpResponse
from django.shortcuts import render

from lookupsite.tenants.audit import links_of, search_entries
from lookupsite.tenants.models import AuditEntry, Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.ui.paging import page_of


@page(read=Role.ADMIN)
def audit_log(request: PageRequest) -> HttpResponse:
    search = request.GET.get("search", "")
    entries = search_entries(AuditEntry.objects.all(), search)
    shown = page_of(request, entries)
    links = links_of(list(shown))
    rows = [(entry, links.get(entry.object_id)) for entry in shown]
    context = {"page": shown, "rows": rows, "search": search}
    return render(request, "tenants/audit.html", context)
