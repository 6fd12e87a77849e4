from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lookupsite.tenants.models import AuditEntry, Invitation, Member, Role, Token

ROLES = [role.name.lower() for role in Role]


@extend_schema_field({"type": "string", "enum": ROLES})
class RoleField(serializers.ChoiceField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(ROLES, **kwargs)

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return Role(value).name.lower()


class MemberSerializer(serializers.ModelSerializer[Member]):
    email = serializers.CharField(source="user.email", read_only=True)
    role = RoleField()

    class Meta:
        model = Member
        fields = ["id", "email", "role", "created_at"]


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    role = RoleField()

    class Meta:
        model = Invitation
        fields = ["id", "email", "role", "expired", "created_at"]


class TokenSerializer(serializers.ModelSerializer[Token]):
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
        fields = ["id", "created_at", "actor", "action", "subject", "detail"]
