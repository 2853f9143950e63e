//! One row of the table of tools: how it is listed, and how its arguments reach the service.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::model::{self, JsonObject};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    agent::Agent,
    brief::Brief,
    brief_arguments, fit,
    input_schema::{DEEPEST_LEVEL, Writer},
    listing::{Impact, Listing},
    mending, output_schema,
    preferences::Group,
    schema_reader,
    shape::{Kind, Shape},
};
use crate::{
    data::{Data, require_specs},
    model::{
        access::Scope,
        arguments::{Arguments, WORKSPACE_KEY, from_text},
        error::{Error, Result},
        job_fields::FIELDS_KEY,
        long_numbers, schema,
    },
    queue::{Caller, Service},
};

pub struct About {
    pub name: &'static str,
    pub title: &'static str,
    /// Any one of these shows the tool. One that is only in `data` is about specs.
    pub groups: &'static [Group],
    /// The caller needs one of these to see the tool and to call it.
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
    pub is_brief: bool,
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

type Run = Box<dyn Fn(Agent, JsonObject) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

pub struct Tool {
    pub about: About,
    arguments: Shape,
    output: Arc<JsonObject>,
    run: Run,
}

impl Tool {
    pub fn new<Request, Answer, Running>(about: About, run: fn(Call<Request>) -> Running) -> Self
    where
        Request: DeserializeOwned + ToSchema + Send + 'static,
        Answer: Serialize + ToSchema + Brief,
        Running: Future<Output = Result<Answer>> + Send + 'static,
    {
        let id_key = about.id;
        let run = move |mut agent: Agent, mut arguments: JsonObject| {
            async move {
                let id = id_key.map(|key| (key, arguments.shift_remove(key)));
                let Arguments { workspace, request } =
                    Arguments::from_json(long_numbers::text_of(&arguments).as_bytes())?;
                let Agent { service, data, caller, .. } = agent.clone();
                let (caller, is_brief) = (caller.within(workspace)?, agent.preferences.is_brief);
                if arguments.contains_key(FIELDS_KEY) {
                    if !is_brief {
                        return Err(Error::invalid(FIELDS_KEY, "needs brief=true in the server's address"));
                    }
                    // Keys that were asked for by name are all answered.
                    agent.preferences.is_brief = false;
                }
                let answer = run(Call { service, data, caller, is_brief, request, id }).await?;
                agent.document(&answer)
            }
            .boxed()
        };
        let arguments = schema_reader::read(&with_common_arguments(schema::of_request::<Request>(), &about));
        Self { about, arguments, output: output_schema::of::<Answer>(), run: Box::new(run) }
    }

    pub fn is_allowed(&self, caller: &Caller) -> bool {
        let is_about_specs = self.about.groups == [Group::Data];
        caller.require_any(self.about.scopes).is_ok() && !(is_about_specs && require_specs(caller).is_err())
    }

    pub fn listing(&self, agent: &Agent) -> model::Tool {
        let About { name, title, impact, description, .. } = self.about;
        let mut arguments = self.arguments.variants[&Kind::Object].clone();
        if agent.preferences.is_brief {
            arguments = brief_arguments::shortened(arguments);
        } else {
            // A client checks each answer against the output schema, which promises every key.
            arguments.properties.retain(|name, _| name != FIELDS_KEY);
        }
        arguments.properties.retain(|name, _| name != WORKSPACE_KEY || agent.needs_workspace_argument());
        let input = Writer { levels: DEEPEST_LEVEL }.arguments(&arguments);
        Listing { name, title, description, impact, input, output: &self.output }
            .for_client(&agent.preferences)
    }

    pub async fn call(&self, agent: &Agent, arguments: JsonObject) -> Result<Value> {
        agent.caller.require_any(self.about.scopes)?;
        let mut arguments = Value::from(mending::respelled(arguments));
        mending::retype(&mut arguments, &self.arguments)?;
        mending::mend_payloads(&agent.service, &agent.caller, &mut arguments).await?;
        let mut arguments = model::object(arguments);

        let offset =
            (self.about.name == fit::RESULT_READER).then(|| arguments.shift_remove(fit::RESULT_OFFSET));
        let not_whole = || Error::invalid(fit::RESULT_OFFSET, "must be a whole number");
        let offset = offset.flatten().map(|offset| offset.as_u64().ok_or_else(not_whole)).transpose()?;
        let mut answer = (self.run)(agent.clone(), arguments.clone()).await?;

        // A page that is too long is asked for again, shorter, so that the service's own cursor continues it.
        let is_paged = self.arguments.variants[&Kind::Object].properties.contains_key("cursor");
        if let Some(fitting) = fit::fitting_items(&answer).filter(|_| is_paged) {
            arguments.insert("limit".into(), fitting.into());
            answer = (self.run)(agent.clone(), arguments.clone()).await?;
            arguments.insert("cursor".into(), answer["nextCursor"].clone());
            fit::note_short_page(&mut answer, self.about.name, &arguments);
        }
        Ok(fit::fit(answer, offset, &agent.service.common.settings.public_url, &arguments))
    }
}

/// Adds the arguments that REST has outside a request's body.
fn with_common_arguments(request: Value, about: &About) -> Value {
    let id = about.id.map(|id| {
        let origin = if id.ends_with("Id") { "From an earlier answer." } else { "The schedule's name." };
        json!({"properties": {id: {"type": "string", "description": origin}}, "required": [id]})
    });
    let mut extras = json!({WORKSPACE_KEY: schema::workspace_property()});
    if about.name == fit::RESULT_READER {
        let description = "Reads a long result as text from here. Take it from `truncated`.";
        extras[fit::RESULT_OFFSET] = json!({"type": "integer", "minimum": 0, "description": description});
    }
    json!({"type": "object", "allOf": [id.unwrap_or(json!({})), request, {"properties": extras}]})
}
