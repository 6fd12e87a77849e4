"""Deleting a lookup's old versions."""

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase

from enrichment.services.history import plan_pruning, prune_versions
from enrichment.views.shortcuts import go_to, lookup_or_404
from lookupsite.common.forms import PageForm, render_form
from lookupsite.engine.names import counted
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role


class PruneForm(PageForm):
    before = forms.IntegerField(
        label="Delete the versions before", min_value=1, max_value=2**31 - 1
    )


@page(read=Role.ADMIN)
def prune(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    form = PruneForm(request.POST or None, initial={"before": lookup.current.number})
    if form.is_valid():
        deleted = prune_versions(lookup, form.cleaned_data["before"]).deleted
        messages.success(request, f"Deleted {counted(len(deleted), 'version')}.")
        return go_to(request, "detail", id)
    context = {"lookup": lookup, "form": form, "all": plan_pruning(lookup, lookup.last_number + 1)}
    return render_form(request, "enrichment/_prune_dialog.html", context)
