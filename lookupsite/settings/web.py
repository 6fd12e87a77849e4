"""Django itself: apps, pages, the API and what browsers are allowed to do."""

from urllib.parse import urlsplit

from lookupsite.settings.environment import choice, number, text, zone
from lookupsite.settings.machine import ADDRESS_FILE

DEBUG = choice("DEBUG", "off", "on", "false", "true", "0", "1") in ("on", "true", "1")
URL_IS_GIVEN = bool(text("URL"))
_last_served = ADDRESS_FILE.read_text() if ADDRESS_FILE.exists() else ""
SITE_URL = text("URL", _last_served or "http://127.0.0.1:8000").rstrip("/")
ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname or "", "127.0.0.1", "localhost", "[::1]"]
PROXIES = number("PROXIES", 0)
TIME_ZONE = zone("TIME_ZONE", "UTC")
USE_I18N = False
ROOT_URLCONF = "lookupsite.urls"

INSTALLED_APPS = [
    "lookupsite",
    "lookupsite.tenants",
    "lookupsite.accounts",
    "lookupsite.metrics",
    "lookupsite.jobs",
    "lookupsite.files",
    "lookupsite.mail",
    "enrichment",
    "rules",
    "ingestion",
    "django.contrib.admin.apps.SimpleAdminConfig",  # the URLs discover its modules; commands don't
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "lookupsite.apps.SocialAccountConfig",
    "allauth.socialaccount.providers.openid_connect",
    "allauth.usersessions",  # so that the provider can end a person's sessions
    "django_htmx",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "lookupsite.server.health.health_check",
    "lookupsite.server.metrics.metrics",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "lookupsite.files.middleware.allow_store_origin",
    "lookupsite.tenants.middleware.request_scope",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "lookupsite.common.pages.vary_on_htmx",
    "lookupsite.files.downloads.serve_ranges",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["lookupsite.tenants.tags", "lookupsite.common.templatetags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "lookupsite.tenants.decorators.tenant_context",
                "lookupsite.accounts.views.sign_in.ways_to_sign_in",
            ],
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from the installed packages, with nothing to collect

CSRF_FAILURE_VIEW = "lookupsite.tenants.decorators.csrf_failure"
FILE_UPLOAD_HANDLERS = ["lookupsite.files.uploads.ScratchUploadHandler"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 << 20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 25_000  # a form can have several for each column, or each part
DATA_UPLOAD_MAX_NUMBER_FILES = 200  # each is held open while the request is read

if SITE_URL.startswith("https:"):
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
    CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["lookupsite.tenants.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["lookupsite.tenants.authentication.HasRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_METADATA_CLASS": None,  # OPTIONS would describe a route's answer as its input
    "DEFAULT_PAGINATION_CLASS": "lookupsite.common.api.Paging",
    "DEFAULT_SCHEMA_CLASS": "lookupsite.common.openapi.Schema",
    "EXCEPTION_HANDLER": "lookupsite.common.api_errors.error_response",
    "URL_FORMAT_OVERRIDE": None,  # `format` is a file's format here
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Lookupsite API",
    "DESCRIPTION": "Keep lookup tables, and enrich files and JSON events from them.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "TAGS": [{"name": name} for name in ("lookups", "exports", "pipelines", "runs", "uploads")],
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"FormatEnum": "lookupsite.engine.formats.registry.RESULT_FORMATS"},
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "lookupsite.common.openapi.leave_optional_fields_empty",
    ],
    "SERVE_AUTHENTICATION": [],
    "SERVE_INCLUDE_SCHEMA": False,
}
