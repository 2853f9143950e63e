//! One row of the table of tools: how it is listed, and how its arguments reach the service.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{fit, schemas};
use crate::{
    data::Data,
    model::{
        access::Scope,
        arguments::{Arguments, WORKSPACE_KEY, from_text},
        error::{Error, Result},
        json::Json,
        schema,
    },
    service::{Caller, Service},
};

/// What a tool does to the world, for its annotations.
#[derive(Clone, Copy, PartialEq)]
pub enum Impact {
    Reads,
    Adds,
    /// Adds, but only once however often it is called.
    AddsOnce,
    /// Ends or overwrites something, to the same effect however often it is called.
    Overrides,
    /// Runs a job, which may do anything.
    Runs,
}

impl Impact {
    pub fn annotations(self, title: &str) -> ToolAnnotations {
        ToolAnnotations::with_title(title)
            .read_only(self == Self::Reads)
            .destructive(matches!(self, Self::Overrides | Self::Runs))
            .idempotent(!matches!(self, Self::Adds | Self::Runs))
            .open_world(self == Self::Runs)
    }
}

pub struct About {
    pub name: &'static str,
    pub title: &'static str,
    /// Any one of these shows the tool.
    pub scopes: &'static [Scope],
    pub impact: Impact,
    /// The id that REST has in its path.
    pub id: Option<&'static str>,
    pub description: &'static str,
}

/// A call's caller and arguments.
pub struct Call<Request> {
    pub service: Arc<Service>,
    pub data: Arc<Data>,
    pub caller: Caller,
    pub request: Request,
    id: Option<(&'static str, Option<Value>)>,
}

impl<Request> Call<Request> {
    pub fn id<Id: DeserializeOwned>(&self) -> Result<Id> {
        match &self.id {
            Some((field, Some(Value::String(id)))) => from_text(field, id),
            Some((field, _)) => Err(Error::invalid(field, "is required, as a string")),
            None => Err(Error::internal("a tool with no id asked for one")),
        }
    }
}

type Run = Box<
    dyn Fn(Arc<Service>, Arc<Data>, Caller, JsonObject) -> BoxFuture<'static, Result<Value>> + Send + Sync,
>;

pub struct Tool {
    pub listing: model::Tool,
    scopes: &'static [Scope],
    run: Run,
}

impl Tool {
    pub fn new<Request, Answer, Running>(about: About, run: fn(Call<Request>) -> Running) -> Self
    where
        Request: DeserializeOwned + ToSchema + Send + 'static,
        Answer: Serialize + ToSchema,
        Running: Future<Output = Result<Answer>> + Send + 'static,
    {
        let mut input = schemas::input(schema::of_request::<Request>());
        if let Some(id) = about.id {
            let origin = if id.ends_with("Id") { "From an earlier answer." } else { "The schedule's name." };
            input["properties"][id] = json!({"type": "string", "description": origin});
            input["required"] = [id.into()]
                .into_iter()
                .chain(input["required"].as_array().cloned().unwrap_or_default())
                .collect();
        }
        if about.name == fit::RESULT_READER {
            input["properties"][fit::RESULT_OFFSET] = json!({"type": "integer", "minimum": 0, "description": "Reads a long result as text from here. Take it from `truncated`."});
        }
        input["properties"][WORKSPACE_KEY] = schema::workspace_property();

        let id_key = about.id;
        let run = move |service, data, caller: Caller, mut arguments: JsonObject| {
            async move {
                let id = id_key.map(|key| (key, arguments.shift_remove(key)));
                let Arguments { workspace, request } =
                    Arguments::from_json(Json::of(&arguments).text().as_bytes())?;
                let answer =
                    run(Call { service, data, caller: caller.within(workspace)?, request, id }).await?;
                serde_json::to_value(answer).map_err(Error::internal)
            }
            .boxed()
        };
        let listing = listing(
            about.name.into(),
            about.title,
            about.description.into(),
            about.impact,
            input,
            schemas::output::<Answer>(),
        );
        Self { listing, scopes: about.scopes, run: Box::new(run) }
    }

    pub fn check_scope(&self, caller: &Caller) -> Result<()> {
        caller.require_any(self.scopes)
    }

    pub async fn call(
        &self,
        service: &Arc<Service>,
        data: &Arc<Data>,
        caller: &Caller,
        arguments: JsonObject,
    ) -> Result<Value> {
        self.check_scope(caller)?;
        let mut arguments = forgiving(arguments);
        let offset = (self.listing.name == fit::RESULT_READER)
            .then(|| arguments.shift_remove(fit::RESULT_OFFSET))
            .flatten();
        let offset = offset
            .map(|offset| {
                offset.as_u64().ok_or_else(|| Error::invalid(fit::RESULT_OFFSET, "must be a whole number"))
            })
            .transpose()?;
        let mut answer = (self.run)(service.clone(), data.clone(), caller.clone(), arguments.clone()).await?;

        // A page that is too long is asked for again, shorter, so that the service's own cursor continues it.
        let is_paged = self.listing.input_schema["properties"].get("cursor").is_some();
        if let Some(fitting) = fit::fitting_items(&answer).filter(|_| is_paged) {
            arguments.insert("limit".into(), fitting.into());
            answer = (self.run)(service.clone(), data.clone(), caller.clone(), arguments.clone()).await?;
            arguments.insert("cursor".into(), answer["nextCursor"].clone());
            fit::note_short_page(&mut answer, &self.listing.name, &arguments);
        }
        Ok(fit::fit(answer, offset, &service.settings.public_url, &arguments))
    }
}

pub fn listing(
    name: String,
    title: &str,
    description: String,
    impact: Impact,
    input: Value,
    output: Value,
) -> model::Tool {
    model::Tool::new(name, description, model::object(input))
        .with_title(title)
        .with_annotations(impact.annotations(title))
        .with_raw_output_schema(Arc::new(model::object(output)))
}

/// Reads `job_id` as `jobId`, and a null or an empty id as absent, which is how models often write them.
fn forgiving(arguments: JsonObject) -> JsonObject {
    let is_absent = |key: &str, value: &Value| {
        value.is_null()
            || (value == "" && (key.ends_with("Id") || key == "cursor" || key == "idempotencyKey"))
    };
    let respelled = arguments.into_iter().map(|(key, mut value)| {
        if let ("items" | "columns", Value::Array(parts)) = (&*key, &mut value) {
            parts
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|part| *part = forgiving(std::mem::take(part)));
        } else if let ("options", Value::Object(options)) = (&*key, &mut value) {
            *options =
                std::mem::take(options).into_iter().map(|(key, value)| (camel_case(&key), value)).collect();
        }
        (camel_case(&key), value)
    });
    respelled.filter(|(key, value)| !is_absent(key, value)).collect()
}

pub fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut key, word| {
        let mut letters = word.chars();
        key.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
        key
    })
}
