from django.urls import path

from lookupsite.accounts.views import members, tenants

app_name = "tenants"
urlpatterns = [
    path("", tenants.tenant_home, name="home"),
    path("members/", members.members, name="members"),
    path("members/<id>/role/", members.set_role, name="set_role"),
    path("members/<id>/remove/", members.remove, name="remove_member"),
    path("invitations/<id>/withdraw/", members.withdraw_invitation, name="withdraw"),
    path("leave/", members.leave, name="leave"),
    path("rename/", members.rename, name="rename"),
    path("tokens/", members.tokens, name="tokens"),
    path("tokens/<id>/revoke/", members.revoke, name="revoke_token"),
    path("grants/", tenants.grants, name="grants"),
    path("usage/", members.usage, name="usage"),
    path("audit/", members.audit_log, name="audit"),
]
