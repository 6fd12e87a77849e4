from django.urls import path
from rest_framework.routers import SimpleRouter

from lookupsite.accounts.api import views

router = SimpleRouter()
router.register("members", views.MemberViewSet)
router.register("invitations", views.InvitationViewSet)
router.register("tokens", views.TokenViewSet)
router.register("audit", views.AuditViewSet, "audit")
urlpatterns = [
    path("tenant/", views.TenantView.as_view(), name="tenant"),
    path("tenant/usage/", views.UsageView.as_view(), name="tenant-usage"),
    *router.urls,
]
