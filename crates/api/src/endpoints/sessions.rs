//! Passwords, single sign-on and one-time links.

use crate::{
    Credentials, LinkAcceptance, LinkDetails, LinkToken, PasswordChange, Redirect, Session, SignInOptions, SsoCallback,
    SsoStart,
};

endpoints! {
    tag "Signing in";

    /// List the ways to sign in
    GetSignInOptions() {
        get "/sign-in-options";
        security ();
        answer 200 SignInOptions;
    }

    /// Say who is calling
    GetSession() {
        get "/session";
        answer 200 Session;
    }

    /// Sign in
    ///
    /// Sets the dashboard's cookie, for 12 hours.
    SignIn() {
        post "/session";
        security ();
        body Credentials;
        answer 200 Session;
    }

    /// Sign out
    SignOut() {
        delete "/session";
        answer 204;
    }

    /// Change your password
    ///
    /// Ends your other sessions.
    ChangePassword() {
        put "/session/password";
        body PasswordChange;
        answer 204;
    }

    /// See what a one-time link is for
    InspectLink() {
        post "/links/inspect";
        security ();
        body LinkToken;
        answer 200 LinkDetails;
    }

    /// Use a one-time link, and sign in
    AcceptLink() {
        post "/links/accept";
        security ();
        body LinkAcceptance;
        answer 200 Session;
    }

    /// Begin single sign-on
    ///
    /// Send the browser to the URL in the answer.
    StartSingleSignOn() {
        post "/sso";
        security ();
        body SsoStart;
        answer 200 Redirect;
    }

    /// Finish single sign-on
    ///
    /// The provider sends the browser here.
    FinishSingleSignOn() {
        get "/sso/callback";
        security ();
        query SsoCallback;
        answer 303;
    }
}
