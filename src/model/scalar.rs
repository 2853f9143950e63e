//! Request fields that check themselves as they are read, and tell their bounds to the schema.

use std::{ops::Deref, time::Duration};

use chrono::{DateTime, Utc};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, IntoDeserializer},
};
use serde_json::value::RawValue;
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type},
};

macro_rules! text {
    ($(#[$doc:meta])* $name:ident, $min:literal ..= $max:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub String);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                if text.contains('\0') {
                    Err(D::Error::custom("must not contain NUL (\\u0000)"))
                } else if !($min..=$max).contains(&text.chars().count()) {
                    Err(D::Error::custom(concat!("must have ", $min, " to ", $max, " characters")))
                } else {
                    Ok(Self(text))
                }
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new().schema_type(Type::String).min_length(Some($min)).max_length(Some($max)).into()
            }
        }

        impl ToSchema for $name {}
    };
}

text!(
    /// A name, key or label.
    Name, 1..=255
);
text!(
    /// A sentence or a paragraph.
    Note, 0..=65536
);
text!(
    /// Text whose only bound is the request's.
    Text, 0..=16777216
);

impl Name {
    /// For a name that people must be able to tell from others.
    pub fn require_visible(&self, field: &str) -> super::error::Result<()> {
        let blank = || super::error::Error::invalid(field, "must have more in it than spaces");
        (!self.trim().is_empty()).then_some(()).ok_or_else(blank)
    }
}

/// A name that jobs share. A whole number, such as a customer's id, stands for its digits.
#[derive(Clone, Serialize)]
pub struct Key(pub Name);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Box::<RawValue>::deserialize(deserializer)?;
        let is_whole_number = given.get().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let text = match is_whole_number {
            true => given.get().to_owned(),
            false => serde_json::from_str(given.get())
                .map_err(|_| D::Error::custom("must be text or a whole number"))?,
        };
        Name::deserialize(text.into_deserializer()).map(Self)
    }
}

/// Answers always have text, and a typed client can always send it.
impl PartialSchema for Key {
    fn schema() -> RefOr<Schema> {
        Name::schema()
    }
}

impl ToSchema for Key {}

impl Note {
    /// For text of Jobdock's own making, which may quote a user's file.
    pub fn cut_to_fit(text: &str) -> Self {
        Self(text.chars().filter(|character| *character != '\0').take(65_536).collect())
    }
}

/// `None` for a value that is no number. Only a field that is missing fails to be read.
#[derive(Deserialize)]
struct GivenNumber(#[serde(deserialize_with = "number_or_none")] Option<f64>);

fn number_or_none<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    Ok(f64::deserialize(value).ok())
}

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty), $kind:ident, $min:literal ..= $max:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let whole = Type::$kind == Type::Integer;
                let fits = |number: &f64| ($min as f64..=$max as f64).contains(number) && !(whole && number.fract() != 0.0);
                let GivenNumber(number) = GivenNumber::deserialize(deserializer)?;
                number.filter(fits).map(|number| Self(number as $inner)).ok_or_else(|| {
                    let kind = if whole { "a whole number" } else { "a number" };
                    D::Error::custom(format!("must be {kind} from {} to {}", $min, $max))
                })
            }
        }

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new().schema_type(Type::$kind).minimum(Some($min)).maximum(Some($max)).into()
            }
        }

        impl ToSchema for $name {}
    };
}

number!(
    /// Seconds to hold an answer. Many clients give up at 60.
    Wait(f64), Number, 0..=50
);
number!(Limit(i32), Integer, 1..=1000);
number!(Priority(i32), Integer, -1_000_000..=1_000_000);
number!(Attempts(i32), Integer, 1..=1000);
number!(Slots(i32), Integer, 0..=1_000_000);
number!(Allowance(i32), Integer, 1..=1_000_000);
number!(Span(f64), Number, 0.01..=31_536_000);
number!(LeaseSeconds(i32), Integer, 1..=86_400);
number!(TimeoutSeconds(i32), Integer, 1..=31_536_000);
number!(Seconds(f64), Number, 0..=31_536_000);
number!(LongSeconds(f64), Number, 0..=3_153_600_000_i64);
number!(Milliseconds(f64), Number, 0..=31_536_000_000_i64);
number!(LinkSeconds(i32), Integer, 1..=2_592_000);
number!(Days(f64), Number, 0..=36_500);
number!(Percent(f64), Number, 0..=100);
number!(Credits(f64), Number, 0..=1_000_000_000);
number!(
    /// Exact in every JSON reader.
    Count(i64), Integer, 0..=9_007_199_254_740_991_i64
);

impl Wait {
    pub fn duration(wait: Option<Self>) -> Duration {
        wait.map_or(Duration::ZERO, |wait| Duration::from_secs_f64(wait.0))
    }
}

/// A time that a caller gave.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Time(pub DateTime<Utc>);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DateTime::parse_from_rfc3339(&String::deserialize(deserializer)?)
            .map(|time| Self(time.to_utc()))
            .map_err(|_| D::Error::custom("must be an RFC 3339 time, such as 2030-01-31T09:00:00Z"))
    }
}

impl PartialSchema for Time {
    fn schema() -> RefOr<Schema> {
        let format = SchemaFormat::KnownFormat(KnownFormat::DateTime);
        ObjectBuilder::new().schema_type(Type::String).format(Some(format)).into()
    }
}

impl ToSchema for Time {}

/// With `#[serde(default)]`, tells a key set to null (`Some(None)`) from one left out (`None`).
pub fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    value: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(value).map(Some)
}
