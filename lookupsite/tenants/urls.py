from django.urls import path

from lookupsite.tenants.views import audit, entering, members, tokens

app_name = "tenants"
urlpatterns = [
    path("", entering.tenant_home, name="home"),
    path("members/", members.members, name="members"),
    path("members/<id>/role/", members.set_role, name="set_role"),
    path("members/<id>/remove/", members.remove, name="remove_member"),
    path("invitations/<id>/withdraw/", members.withdraw_invitation, name="withdraw"),
    path("leave/", members.leave, name="leave"),
    path("rename/", members.rename, name="rename"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/<id>/revoke/", tokens.revoke, name="revoke_token"),
    path("audit/", audit.audit_log, name="audit"),
]
