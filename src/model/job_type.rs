//! The operator's catalogue of job types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    arguments::{Arguments, shorten},
    error::{Code, Error, Result},
    json::Json,
    scalar::{Allowance, Attempts, Credits, Name, Note, Seconds, Slots, Span, TimeoutSeconds},
};
use jsonschema::{ValidationError, error::ValidationErrorKind, paths::LocationSegment};

/// Leaves room for `run_` in a tool name of 64 characters.
const LONGEST_NAME: usize = 60;
/// Hosts put the server's name before a tool's, and some allow the two only 60 characters.
const LONGEST_TOOL_TYPE: usize = 42;

#[derive(Clone, Debug, Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct JobType {
    #[serde(rename = "type")]
    pub name: String,
    pub description: Option<String>,
    pub input_schema: Option<Json>,
    pub max_attempts: i32,
    pub backoff_seconds: f64,
    pub timeout_seconds: i32,
    pub retry_on_timeout: bool,
    pub max_running: Option<i32>,
    pub max_running_per_key: i32,
    #[sqlx(json(nullable))]
    pub rate_limit: Option<RateLimit>,
    pub credits: f64,
    pub requires_release: bool,
    pub requires_approval: bool,
    pub child_types: Vec<String>,
    pub manual: bool,
    pub tool: bool,
    pub paused: bool,
    /// Run by Jobdock itself.
    pub built_in: bool,
    /// What may go wrong with these settings.
    #[sqlx(skip)]
    pub warnings: Vec<String>,
    /// Set if callers may neither submit nor retry its jobs.
    #[serde(skip)]
    pub made_by: Option<String>,
}

impl JobType {
    pub fn with_warnings(self) -> Self {
        let long_name = (self.tool && self.name.len() > LONGEST_TOOL_TYPE).then(|| {
            format!(
                "The name of the tool run_{} is too long for some MCP hosts, which leave the tool out or refuse every \
                 request. Give the type a name of at most {LONGEST_TOOL_TYPE} characters.",
                self.name
            )
        });
        Self { warnings: long_name.into_iter().collect(), ..self }
    }
}

/// No span of `perSeconds` has more than `limit` starts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object with limit and perSeconds")]
pub struct RateLimit {
    pub limit: Allowance,
    pub per_seconds: Span,
    #[serde(default)]
    pub by: RateScope,
}

/// What shares a limit: all jobs of the `type` (the default), those of one `workspace`, or those of one workspace with
/// the same rate `key`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum RateScope {
    #[default]
    Type,
    Workspace,
    Key,
}

/// A key that is left out returns to its default with `PUT`, and stays as it is with `PATCH`.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(example = json!({"description": "Renders a report", "inputSchema": {"type": "object", "required": ["month"]}}))]
pub struct PutJobType {
    /// What it does. Agents read this.
    pub description: Option<Note>,
    /// A JSON Schema for `input`, without remote references.
    #[schema(value_type = Option<Object>)]
    pub input_schema: Option<Json>,
    /// 3 by default.
    pub max_attempts: Option<Attempts>,
    /// The pause after the first failure, 5 by default. It doubles each time, with jitter.
    pub backoff_seconds: Option<Seconds>,
    /// How long one attempt may run; a day by default.
    pub timeout_seconds: Option<TimeoutSeconds>,
    /// An attempt that times out is followed by another, as one that fails is.
    pub retry_on_timeout: Option<bool>,
    /// A cap on running jobs, over all workspaces.
    pub max_running: Option<Slots>,
    /// How many jobs of one workspace with the same `concurrencyKey` may be under way; 1 by default.
    pub max_running_per_key: Option<Allowance>,
    pub rate_limit: Option<RateLimit>,
    /// Charged when a job completes, unless its worker gives a figure.
    pub credits: Option<Credits>,
    /// Holds every result until a person releases it.
    pub requires_release: Option<bool>,
    /// Every job starts only once a person has approved it.
    pub requires_approval: Option<bool>,
    /// The types that its jobs may start as children; none by default.
    pub child_types: Option<Vec<Name>>,
    /// Has nothing to run: a person releases the job and may supply its result.
    pub manual: Option<bool>,
    /// Offers the MCP tool `run_TYPE`.
    pub tool: Option<bool>,
    /// Jobs are accepted, but not handed to workers.
    pub paused: Option<bool>,
    /// Ignored, so that what `GET` gave can be sent back.
    #[serde(rename = "type")]
    #[schema(value_type = Option<String>)]
    _name: Option<Name>,
    /// Ignored too.
    #[serde(rename = "builtIn")]
    _built_in: Option<bool>,
    /// Ignored too.
    #[serde(rename = "warnings")]
    _warnings: Option<Vec<String>>,
}

/// The keys of [`PutJobType`] that are to change. A null returns its key to the default.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct PatchJobType(BTreeMap<String, Json>);

impl PatchJobType {
    pub fn laid_over(self, stored: &JobType) -> Result<PutJobType> {
        let mut fields: BTreeMap<String, Json> = Json::of(stored).parse().map_err(Error::internal)?;
        // A manual type needs a release whatever it was told, so that says nothing of what it needs afterwards.
        if stored.manual {
            fields.remove("requiresRelease");
        }
        fields.extend(self.0);
        Ok(Arguments::from_json(Json::of(&fields).text().as_bytes())?.request)
    }
}

impl PutJobType {
    pub fn named(self, name: &str) -> JobType {
        let manual = self.manual.unwrap_or(false);
        JobType {
            name: name.to_owned(),
            description: self.description.map(|text| text.0),
            input_schema: self.input_schema,
            max_attempts: self.max_attempts.map_or(3, |attempts| attempts.0),
            backoff_seconds: self.backoff_seconds.map_or(5.0, |seconds| seconds.0),
            timeout_seconds: self.timeout_seconds.map_or(86_400, |seconds| seconds.0),
            retry_on_timeout: self.retry_on_timeout.unwrap_or(false),
            max_running: self.max_running.map(|slots| slots.0),
            max_running_per_key: self.max_running_per_key.map_or(1, |most| most.0),
            rate_limit: self.rate_limit,
            credits: self.credits.map_or(0.0, |credits| credits.0),
            requires_release: manual || self.requires_release.unwrap_or(false),
            requires_approval: self.requires_approval.unwrap_or(false),
            child_types: self.child_types.into_iter().flatten().map(|name| name.0).collect(),
            manual,
            tool: self.tool.unwrap_or(false),
            paused: self.paused.unwrap_or(false),
            built_in: false,
            warnings: Vec::new(),
            made_by: None,
        }
    }
}

pub fn two_gates() -> Error {
    Error::invalid("requiresApproval", "cannot go with requiresRelease or manual, as a job has only one gate")
}

pub fn check_type_name(field: &str, name: &str) -> Result<()> {
    let well_formed = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if !well_formed || name.len() > LONGEST_NAME {
        return Err(Error::invalid(
            field,
            format!("must match [a-z][a-z0-9_]*, in at most {LONGEST_NAME} characters"),
        ));
    }
    if name == "batch" || name.ends_with("_release") { Err(name_is_taken(field)) } else { Ok(()) }
}

/// For the `types` of a token or a webhook. A type need not exist yet, so these can be set up before its worker is.
pub fn check_type_list(types: &[Name]) -> Result<()> {
    const MOST_TYPES: usize = 100;
    if !(1..=MOST_TYPES).contains(&types.len()) {
        let rule = format!("must name from 1 to {MOST_TYPES} job types, or be left out for all");
        return Err(Error::invalid("types", rule));
    } else if types.iter().any(|name| name.0 == "batch" || name.ends_with("_release")) {
        return Err(Error::invalid(
            "types",
            "needs no batch or release type: those count as the type of their jobs",
        ));
    }
    types.iter().enumerate().try_for_each(|(index, name)| check_type_name(&format!("types[{index}]"), name))
}

pub fn name_is_taken(field: &str) -> Error {
    Error::invalid(field, "is taken: so are batch, the built-in types and names ending in _release")
}

const MOST_CHOICES_EXPLAINED: usize = 5;

/// A type's compiled input schema.
pub struct InputSchema(jsonschema::Validator);

impl InputSchema {
    pub fn compile(schema: &serde_json::Value) -> Result<Self> {
        // The linear-time engine: no pattern can be made to hang on a caller's input.
        let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
        options.build(schema).map(Self).map_err(|error| {
            let cause = shorten(&error);
            Error::invalid("inputSchema", format!("must be a JSON Schema without remote references: {cause}"))
        })
    }

    pub fn check(&self, input: &serde_json::Value) -> Result<()> {
        self.0.validate(input).map_err(|error| {
            let rule = format!("does not fit the type's inputSchema: {}", cause_of(&error));
            Error::on_field(Code::InvalidInput, &field_of(&error), rule)
        })
    }
}

fn field_of(error: &ValidationError) -> String {
    let mut field = "input".to_owned();
    for step in error.instance_path() {
        field += &match step {
            LocationSegment::Property(key) => format!(".{key}"),
            LocationSegment::Index(index) => format!("[{index}]"),
        };
    }
    if let ValidationErrorKind::Required { property } = error.kind() {
        field += &format!(".{}", property.as_str().unwrap_or_default());
    }
    field
}

/// For a choice of schemas, it says what stands in the way of each of the first few.
fn cause_of(error: &ValidationError) -> String {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) =
        error.kind()
    else {
        return shorten(&error.masked_with("the value"));
    };
    let obstacles = context.iter().take(MOST_CHOICES_EXPLAINED).filter_map(|errors| errors.first());
    let obstacles = Vec::from_iter(obstacles.map(|error| shorten(&error.masked_with(field_of(error)))));
    format!("the value fits none of its choices ({})", obstacles.join("; or "))
}
