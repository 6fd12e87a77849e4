from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite.accounts.api import serializers
from lookupsite.accounts.services import members
from lookupsite.accounts.services.tenants import rename_tenant
from lookupsite.files.quotas import tenant_usage
from lookupsite.tenants import tokens
from lookupsite.tenants.api_views import TenantAPIView, TenantViewSet
from lookupsite.tenants.audit import search_entries
from lookupsite.tenants.authentication import role_of
from lookupsite.tenants.models import AuditEntry, Invitation, Member, Role, Token
from lookupsite.tenants.scope import current_tenant, current_user


class MemberFilter(filters.FilterSet):  # type: ignore[misc]
    email = filters.CharFilter("user__email", "iexact")


class MemberViewSet(
    mixins.ListModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin, TenantViewSet
):
    """The tenant's members. An admin changes their roles and removes them."""

    queryset = Member.objects.select_related("user")
    serializer_class = serializers.MemberSerializer
    filterset_class = MemberFilter
    roles = dict.fromkeys(["update", "partial_update", "destroy"], Role.ADMIN)

    def perform_update(self, serializer: Any) -> None:
        if "role" in serializer.validated_data:
            members.change_role(serializer.instance, serializer.validated_data["role"])

    def perform_destroy(self, instance: Member) -> None:
        members.remove_member(instance)


class InvitationViewSet(
    mixins.ListModelMixin, mixins.CreateModelMixin, mixins.DestroyModelMixin, TenantViewSet
):
    """Invitations that have been mailed, and not yet accepted."""

    queryset = Invitation.objects.all()
    serializer_class = serializers.InvitationSerializer
    filterset_fields = ["email"]
    roles = dict.fromkeys(["create", "destroy"], Role.ADMIN)

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = members.invite(**serializer.validated_data)

    def perform_destroy(self, instance: Invitation) -> None:
        members.withdraw(instance)


class TokenViewSet(
    mixins.ListModelMixin, mixins.CreateModelMixin, mixins.DestroyModelMixin, TenantViewSet
):
    """A member's own tokens, up to the role of the one that asks. An admin's has everybody's."""

    queryset = Token.objects.none()
    filterset_fields = ["name"]
    roles = {"destroy": Role.VIEWER}

    def get_queryset(self) -> QuerySet[Token]:
        role = role_of(self.request)
        return tokens.tokens_managed_by(current_user(), role, up_to=role)

    def get_serializer_class(self) -> Any:
        creating = self.action == "create"
        return serializers.NewTokenSerializer if creating else serializers.TokenSerializer

    def perform_create(self, serializer: Any) -> None:
        user, wanted = current_user(), serializer.validated_data
        if user is None or wanted["role"] > role_of(self.request):
            raise PermissionDenied("This needs a member's token, with at least the role asked for.")
        token, secret = tokens.create_token(**wanted, member=Member.objects.get(user=user))
        serializer.instance = token
        serializer.instance.secret = secret

    def perform_destroy(self, instance: Token) -> None:
        tokens.revoke_token(instance)


class UsageView(TenantAPIView):
    @extend_schema(
        summary="Read the tenant's usage and limits", responses=serializers.TenantUsageSerializer
    )
    def get(self, request: Request) -> Response:
        return Response(serializers.TenantUsageSerializer(tenant_usage()).data)


class TenantView(TenantAPIView):
    roles = {"patch": Role.ADMIN}

    @extend_schema(summary="Read the tenant", responses=serializers.TenantSerializer)
    def get(self, request: Request) -> Response:
        return Response(serializers.TenantSerializer(current_tenant()).data)

    @extend_schema(
        summary="Rename the tenant",
        request=serializers.TenantSerializer,
        responses=serializers.TenantSerializer,
    )
    def patch(self, request: Request) -> Response:
        """Its `slug`, and so its addresses, stay as they are."""
        rename_tenant(serializers.TenantSerializer.check(request.data)["name"])
        return self.get(request)


class AuditFilter(filters.FilterSet):  # type: ignore[misc]
    search = filters.CharFilter(method=lambda entries, _, words: search_entries(entries, words))
    since = filters.IsoDateTimeFilter("created_at", "gte")


class AuditViewSet(mixins.ListModelMixin, TenantViewSet):
    """Who changed what, newest first."""

    queryset = AuditEntry.objects.all()
    serializer_class = serializers.AuditEntrySerializer
    filterset_class = AuditFilter
    roles = {"list": Role.ADMIN}
