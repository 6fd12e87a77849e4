from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialApp, SocialToken
from allauth.usersessions.models import UserSession
from django.contrib import admin
from django.contrib.auth.models import Group
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView

from lookupsite.accounts.views import tenants
from lookupsite.accounts.views.tenants import reference
from lookupsite.common.fallbacks import unknown_route
from lookupsite.files.views import upload_part

admin.autodiscover()
admin.site.unregister(Group)  # roles belong to members
admin.site.unregister([EmailAddress, SocialApp, SocialToken])  # parts of allauth that are not used
admin.site.unregister(UserSession)  # deleting one there would not end the session
admin.site.enable_nav_sidebar = False  # it left no room for the lists of jobs and audit entries
admin.site.site_header = admin.site.site_title = "Lookupsite admin"

in_a_tenant = [
    path("", include("lookupsite.accounts.tenant_urls")),
    path("", include("lookupsite.files.urls")),
    path("", include("enrichment.urls")),
    path("", include("rules.urls")),
    path("", include("ingestion.urls")),
]

urlpatterns = [
    path("api/v1/", include("lookupsite.api_urls")),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="api_schema"),
    path("api/docs/", reference, name="api_docs"),
    re_path(r"^api/v1/", unknown_route, name="unknown_route"),
    path("t/<slug:tenant>/", include(in_a_tenant)),
    path("", tenants.home, name="home"),
    path("tenants/", tenants.choose_tenant, name="choose_tenant"),
    path("tenants/<slug:slug>/join/", tenants.join_tenant, name="join_tenant"),
    path("invitations/<signed>/", tenants.invitation, name="invitation"),
    path("", include("lookupsite.accounts.urls")),
    path("links/", include("enrichment.link_urls")),
    path("upload-parts/<signed>", upload_part, name="upload_part"),
    path("admin/", admin.site.urls),
]
handler400 = "lookupsite.common.fallbacks.bad_request"
handler500 = "lookupsite.common.fallbacks.server_error"
