from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView

from lookupsite.accounts.views import sign_in

urlpatterns = [
    path("sign-in/", sign_in.SignIn.as_view(), name="sign_in"),
    path("sign-in/<int:user_id>/<token>/", sign_in.sign_in_by_link, name="sign_in_link"),
    path("sign-in/again/", sign_in.SignInAgain.as_view(), name="sign_in_again"),
    path("sign-in/sso/", sign_in.start_single_sign_on, name="single_sign_on"),
    path(
        "sign-in/sso/callback/",
        sign_in.finish_single_sign_on,
        {"provider_id": settings.OIDC_PROVIDER_ID},
        name="openid_connect_callback",  # allauth asks for it by this name
    ),
    path("sign-in/sso/logout/", sign_in.provider_sign_out, name="provider_sign_out"),
    path(
        "admin/login/",
        RedirectView.as_view(pattern_name="sign_in", query_string=True),
        name="admin_sign_in",
    ),
    path("session/", sign_in.session, name="session"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
    path("password/", sign_in.ChangePassword.as_view(), name="password_change"),
    path("password/reset/", sign_in.AskForReset.as_view(), name="password_reset"),
    path(
        "password/reset/<uidb64>/<token>/", sign_in.Reset.as_view(), name="password_reset_confirm"
    ),
]
