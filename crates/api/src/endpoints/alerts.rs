//! Alerts, and the webhooks that tell of them.

use crate::{Alert, AlertDetail, AlertNote, AlertQuery, Delivery, Page, PageQuery, Webhook, WebhookRequest};

endpoints! {
    tag "Alerts";

    /// List alerts, newest first
    ListAlerts(tenant: String) {
        get "/tenants/{tenant}/alerts";
        query AlertQuery, PageQuery;
        answer 200 Page<Alert>;
    }

    /// Get an alert and its timeline
    GetAlert(tenant: String, id: i64) {
        get "/tenants/{tenant}/alerts/{id}";
        answer 200 AlertDetail;
    }

    /// Acknowledge an alert
    ///
    /// Tells the others that someone is looking into it. It stays open until its cause ends.
    AcknowledgeAlert(tenant: String, id: i64) {
        post "/tenants/{tenant}/alerts/{id}/acknowledge";
        body AlertNote;
        answer 200 AlertDetail;
    }

    /// Accept an alert's level as normal
    ///
    /// Resolves it. For a week its worst figure counts as usual, while the baseline learns the new level.
    AcceptAlert(tenant: String, id: i64) {
        post "/tenants/{tenant}/alerts/{id}/accept";
        body AlertNote;
        answer 200 AlertDetail;
    }

    /// List webhooks
    ListWebhooks(tenant: String) {
        get "/tenants/{tenant}/webhooks";
        query PageQuery;
        answer 200 Page<Webhook>;
    }

    /// Create or change a webhook
    ///
    /// The answer holds the signing secret if that is new. It is not shown again.
    PutWebhook(tenant: String, name: String) {
        put "/tenants/{tenant}/webhooks/{name}";
        header "If-None-Match";
        body WebhookRequest;
        answer 200 Webhook;
    }

    /// Delete a webhook
    DeleteWebhook(tenant: String, name: String) {
        delete "/tenants/{tenant}/webhooks/{name}";
        answer 204;
    }

    /// Send a test message
    ///
    /// It is attempted once. The answer's `state` and `error` say how that went.
    TestWebhook(tenant: String, name: String) {
        post "/tenants/{tenant}/webhooks/{name}/test";
        answer 200 Delivery;
    }

    /// List a webhook's deliveries, newest first
    ListDeliveries(tenant: String, name: String) {
        get "/tenants/{tenant}/webhooks/{name}/deliveries";
        query PageQuery;
        answer 200 Page<Delivery>;
    }
}
