from django.contrib.auth.views import LogoutView
from django.urls import path

from lookupsite.accounts import views

urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="sign_in"),
    path("sign-in/<int:user_id>/<token>/", views.sign_in_by_link, name="sign_in_link"),
    path("sign-in/again/", views.SignInAgain.as_view(), name="sign_in_again"),
    path("session/", views.session, name="session"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
    path("password/", views.ChangePassword.as_view(), name="password_change"),
    path("password/reset/", views.AskForReset.as_view(), name="password_reset"),
    path("password/reset/<uidb64>/<token>/", views.Reset.as_view(), name="password_reset_confirm"),
]
