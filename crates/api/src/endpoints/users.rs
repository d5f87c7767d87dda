//! The operators' list of users.

use crate::{Link, NewUser, Page, PageQuery, SearchQuery, User, UserChange};

endpoints! {
    tag "Users";

    /// List users
    ListUsers() {
        get "/users";
        query PageQuery, SearchQuery;
        answer 200 Page<User>;
    }

    /// Create a user
    ///
    /// The answer is a one-time link by which they set their password.
    CreateUser() {
        post "/users";
        body NewUser;
        answer 201 Link;
    }

    /// Delete a user
    DeleteUser(id: i64) {
        delete "/users/{id}";
        answer 204;
    }

    /// Make or unmake an operator, or disable a user
    ///
    /// Whoever loses standing also loses the one-time links that they made.
    UpdateUser(id: i64) {
        patch "/users/{id}";
        body UserChange;
        answer 200 User;
    }

    /// Reset a user's password
    ///
    /// The old password and all sessions stop working at once. The answer is a one-time link to set a new one.
    ResetUserPassword(id: i64) {
        post "/users/{id}/password-reset";
        answer 201 Link;
    }
}
