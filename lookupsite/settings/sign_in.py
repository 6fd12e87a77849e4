"""Who may sign in, and how: with a password, or through an OpenID Connect provider."""

from lookupsite.settings.environment import choice, number, text

AUTH_USER_MODEL = "tenants.User"
AUTHENTICATION_BACKENDS = ["lookupsite.accounts.services.sign_in.LimitedBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign_in"
LOGIN_REDIRECT_URL = "home"
SIGN_IN_ATTEMPTS = number("SIGN_IN_ATTEMPTS", 5)
PASSWORDS = choice("PASSWORDS", "on", "off") == "on"

OIDC_ISSUER = text("OIDC_ISSUER").rstrip("/")
OIDC_CLIENT_ID = text("OIDC_CLIENT_ID")
OIDC_NAME = text("OIDC_NAME", "single sign-on")
OIDC_VERIFIED_CLAIM = text("OIDC_VERIFIED_CLAIM", "email_verified")
OIDC_SESSION_HOURS = number("OIDC_SESSION_HOURS", 12)
OIDC_TOKEN_DAYS = number("OIDC_TOKEN_DAYS", 30)
OIDC_PROVIDER_ID = "oidc"

# django-allauth speaks to the provider. Passwords and invitations are not its business.
_provider = {
    "provider_id": OIDC_PROVIDER_ID,
    "name": OIDC_NAME,
    "client_id": OIDC_CLIENT_ID,
    "secret": text("OIDC_CLIENT_SECRET"),
    "settings": {
        "server_url": OIDC_ISSUER,
        "oauth_pkce_enabled": True,
        "scope": ["openid", "email"],
    },
}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider] if OIDC_ISSUER else []}}
SOCIALACCOUNT_ADAPTER = "lookupsite.accounts.oidc.SignInAdapter"
SOCIALACCOUNT_ONLY = True
ACCOUNT_EMAIL_VERIFICATION = "none"  # the provider vouches for the address
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
