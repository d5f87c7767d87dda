//! Rules, tiers and lists as resources of their own. An edit is made to whatever is live when its
//! turn comes, so edits of different parts all land.

use super::{check, checked_comment, live, publish};
use crate::{
    control::Control,
    http::{
        Access, Body, Document, Editor, Error, Name, Paging, Preconditions, Query, Result, Standing, Viewer,
        content_tag, version_tag,
    },
};
use actix_web::{
    HttpResponse, delete, get,
    http::header,
    put,
    web::{Data, Json},
};
use api::{Page, PageQuery, PlaceQuery, PublishQuery, Published};
use policy::{List, Problem, Rule, Tier};
use serde_json::{Value, json};
use utoipa_actix_web::service_config::ServiceConfig;

/// Declares the four calls of one of the policy's sections.
macro_rules! section {
    ($module:ident, $part:ident, $kind:literal, $all:literal, $one:literal, [$list:ident, $get:ident, $put:ident, $delete:ident] $(, $place:ident)?) => {
        mod $module {
            use super::*;

            const SECTION: Section = Section { field: stringify!($module), kind: $kind };

            pub fn routes(config: &mut ServiceConfig) {
                config.service($list).service($get).service($put).service($delete);
            }

            #[utoipa::path(tag = "Rules, tiers and lists", summary = concat!("List the ", $kind, "s, in order"), params(PageQuery), responses((status = 200, body = Page<$part>)))]
            #[get($all)]
            async fn $list(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Value>>> {
                paging.slice(SECTION.items(&control, &access).await?)
            }

            #[utoipa::path(tag = "Rules, tiers and lists", summary = concat!("Get a ", $kind), responses((status = 200, body = $part)))]
            #[get($one)]
            async fn $get(control: Data<Control>, access: Access<Viewer>, Name(name): Name) -> Result<HttpResponse> {
                let items = SECTION.items(&control, &access).await?;
                let item = &items[position(&items, &name).ok_or_else(|| SECTION.missing(&name))?];
                Ok(HttpResponse::Ok().insert_header((header::ETAG, content_tag(item))).json(item))
            }

            #[utoipa::path(
                tag = "Rules, tiers and lists",
                summary = concat!("Create or replace a ", $kind),
                description = "Publishes a new version. The body may leave out `name`. `If-Match` takes this part's `ETag`, or the policy's.",
                params(PublishQuery, $($place,)? ("If-Match" = Option<String>, Header)),
                request_body(content(($part = "application/json"), ($part = "application/yaml"))),
                responses((status = 200, body = Published)),
            )]
            #[put($one)]
            async fn $put(control: Data<Control>, access: Access<Editor>, call: Call, place: Query<PlaceQuery>, body: Body) -> Result<HttpResponse> {
                SECTION.edit(&control, &access, call, Some((body.document().await?, place.0))).await
            }

            #[utoipa::path(
                tag = "Rules, tiers and lists",
                summary = concat!("Delete a ", $kind),
                params(PublishQuery, ("If-Match" = Option<String>, Header)),
                responses((status = 200, body = Published)),
            )]
            #[delete($one)]
            async fn $delete(control: Data<Control>, access: Access<Editor>, call: Call) -> Result<HttpResponse> {
                SECTION.edit(&control, &access, call, None).await
            }
        }
    };
}

section!(
    rules,
    Rule,
    "rule",
    "/tenants/{tenant}/rules",
    "/tenants/{tenant}/rules/{name}",
    [list_rules, get_rule, put_rule, delete_rule],
    PlaceQuery
);
section!(
    tiers,
    Tier,
    "tier",
    "/tenants/{tenant}/tiers",
    "/tenants/{tenant}/tiers/{name}",
    [list_tiers, get_tier, put_tier, delete_tier]
);
section!(
    lists,
    List,
    "list",
    "/tenants/{tenant}/lists",
    "/tenants/{tenant}/lists/{name}",
    [list_lists, get_list, put_list, delete_list]
);

pub(super) fn routes(config: &mut ServiceConfig) {
    config.configure(rules::routes).configure(tiers::routes).configure(lists::routes);
}

type Call = (Name, Query<PublishQuery>, Preconditions);

struct Section {
    field: &'static str,
    kind: &'static str,
}

fn position(items: &[Value], name: &str) -> Option<usize> {
    items.iter().position(|item| item["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)))
}

impl Section {
    fn missing(&self, name: &str) -> Error {
        Error::not_found(format_args!("{} `{name}`", self.kind))
    }

    fn take_from(&self, document: &mut Value) -> Vec<Value> {
        if let Value::Array(items) = document[self.field].take() { items } else { Vec::new() }
    }

    async fn items(&self, control: &Control, standing: &Standing) -> Result<Vec<Value>> {
        let (_, policy) = live(&mut *control.db.acquire().await?, standing.tenant.id).await?;
        Ok(self.take_from(&mut json!(policy)))
    }

    /// Puts the new part in the old one's place or, without one, deletes that.
    async fn edit(
        &self,
        control: &Control,
        standing: &Standing,
        (Name(name), options, conditions): Call,
        new: Option<(Document, PlaceQuery)>,
    ) -> Result<HttpResponse> {
        let comment = checked_comment(options.comment.as_deref())?;
        let edited = control.change(standing, async |change| {
            let (version, policy) = live(&mut change.tx, standing.tenant.id).await?;
            let mut document = json!(policy);
            let mut items = self.take_from(&mut document);
            let found = position(&items, &name);
            let old = found.map(|place| items.remove(place));
            let tags: Vec<_> = old
                .iter()
                .map(content_tag)
                .chain((old.is_some() || conditions.expects_a_match()).then(|| version_tag(version)))
                .collect();
            conditions.check(&format!("the {} `{name}`", self.kind), &tags)?;

            let mut placed = None;
            if let Some((body, PlaceQuery { before })) = &new {
                let place = match before.as_ref().filter(|before| !before.eq_ignore_ascii_case(&name)) {
                    Some(before) => position(&items, before)
                        .ok_or_else(|| Error::field("", format!("`before` names no {}: `{before}`", self.kind)))?,
                    None => found.unwrap_or(items.len()),
                };
                items.insert(place, named(body, old.as_ref().and_then(|old| old["name"].as_str()).unwrap_or(&name))?);
                placed = Some((place, body));
            } else if old.is_none() {
                return Err(self.missing(&name));
            }
            document[self.field] = items.into();

            let policy = check(control, &mut change.tx, standing.tenant.id, &document)
                .await?
                .map_err(|problems| self.refusal(&document, placed, problems))?;
            let tag = placed.map(|(place, _)| content_tag(&json!(policy)[self.field][place]));
            Ok((publish(change, policy, comment, standing.actor.source()).await?, tag))
        });
        let (published, tag): (Published, _) = edited.await?;
        Ok(HttpResponse::Ok()
            .insert_header((header::ETAG, tag.unwrap_or(version_tag(published.version))))
            .json(published))
    }

    /// Pointers lead into the body that was sent. A problem elsewhere in the policy is named in words.
    fn refusal(&self, document: &Value, placed: Option<(usize, &Document)>, problems: Vec<Problem>) -> Error {
        let own = placed.map(|(place, _)| format!("/{}/{place}", self.field));
        let reworded = problems.into_iter().map(|Problem { pointer, detail, .. }| {
            let item = pointer.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
            let detail = detail.replace("move it up", "place it with ?before=RULE");
            match document.pointer(&item).and_then(|item| item["name"].as_str()) {
                _ if own.as_ref() == Some(&item) => Problem::new(&pointer[item.len()..], detail),
                Some(name) => Problem::new("", format!("that would break `{name}` ({pointer}): {detail}")),
                None => Problem::new("", format!("that would break {pointer}: {detail}")),
            }
        });
        match placed {
            Some((_, body)) => body.invalid(reworded.collect()),
            None => {
                Error::conflict(format!("The policy still needs this {}.", self.kind)).with_errors(reworded.collect())
            }
        }
    }
}

/// The body, with the name that the path gives it.
fn named(body: &Document, name: &str) -> Result<Value> {
    let mut fields =
        body.value.as_object().cloned().ok_or_else(|| Error::field("", "must be a mapping of `name: value` pairs"))?;
    match fields.insert("name".into(), name.into()) {
        Some(Value::String(own)) if !own.eq_ignore_ascii_case(name) => {
            Err(body.invalid(vec![Problem::new("/name", format!("must be `{name}`, as in the path, or be left out"))]))
        }
        _ => Ok(fields.into()),
    }
}
