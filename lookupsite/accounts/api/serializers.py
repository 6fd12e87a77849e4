from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lookupsite.accounts.services.members import mail_problem
from lookupsite.common.api import StrictSerializer
from lookupsite.files.quotas import Storage, TenantUsage
from lookupsite.tenants.models import AuditEntry, Invitation, Member, Role, Tenant, Token

ROLES = [role.name.lower() for role in Role]


@extend_schema_field({"type": "string", "enum": ROLES})
class RoleField(serializers.ChoiceField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(ROLES, **kwargs)

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return Role(value).name.lower()


class MemberSerializer(StrictSerializer, serializers.ModelSerializer[Member]):
    email = serializers.CharField(source="user.email", read_only=True)
    role = RoleField()

    class Meta:
        model = Member
        fields = ["id", "email", "role", "created_at"]


class InvitationSerializer(StrictSerializer, serializers.ModelSerializer[Invitation]):
    role = RoleField()
    mail_error = serializers.SerializerMethodField(help_text="Why its mail has not been sent.")

    class Meta:
        model = Invitation
        fields = ["id", "email", "role", "expired", "mail_error", "created_at"]

    def get_mail_error(self, invitation: Invitation) -> str | None:
        return mail_problem(invitation) or None


class TokenSerializer(StrictSerializer, serializers.ModelSerializer[Token]):
    role = RoleField()
    member = serializers.CharField(source="member.user.email", read_only=True, allow_null=True)

    class Meta:
        model = Token
        fields = ["id", "name", "role", "member", "ending", "last_used_on", "created_at"]


class NewTokenSerializer(TokenSerializer):
    secret = serializers.CharField(read_only=True, help_text="It cannot be shown again.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "secret"]


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    class Meta:
        model = AuditEntry
        fields = [
            *("id", "created_at", "actor", "token", "action", "subject", "detail"),
            *("object_type", "object_id"),
        ]


class TenantSerializer(StrictSerializer, serializers.ModelSerializer[Tenant]):
    class Meta:
        model = Tenant
        fields = ["name", "slug"]
        read_only_fields = ["slug"]


class StorageSerializer(serializers.Serializer[Storage]):
    """In bytes."""

    used = serializers.IntegerField(help_text="Files, tables and results together.")
    limit = serializers.IntegerField()
    files = serializers.IntegerField()
    tables = serializers.IntegerField()
    results = serializers.IntegerField()


class TenantUsageSerializer(serializers.Serializer[TenantUsage]):
    storage = StorageSerializer()
    runs = serializers.IntegerField(help_text="Queued or running.")
    run_limit = serializers.IntegerField()
    request_limit = serializers.IntegerField(help_text="API requests a minute.")
