"""The address of a read link, which names no tenant."""

from django.urls import path

from enrichment.views.sharing import read_link

urlpatterns = [path("<slug:secret>.csv", read_link, name="read_link")]
