//! A type for each kind of id, so that one cannot stand in for another.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;
use uuid::Uuid;

macro_rules! id {
    ($name:ident, $what:literal) => {
        #[doc = concat!("The id of ", $what, ".")]
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, ToSchema, sqlx::Type,
        )]
        #[sqlx(transparent)]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self).map_err(|_| concat!("must be the id of ", $what, ", a UUID"))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

id!(WorkspaceId, "a workspace");
id!(TokenId, "a token");
id!(JobId, "a job");
id!(SpecId, "a spec");
id!(FileId, "a file");
id!(WebhookId, "a webhook");
id!(DeliveryId, "a delivery");
id!(AuditEntryId, "an entry of the audit log");

impl WorkspaceId {
    /// Stands for all workspaces, where a row or a document must name one.
    pub(crate) const ALL: Self = Self(Uuid::nil());
}

impl JobId {
    /// Of its family, as `root_of` in `ids.sql` gives it.
    pub(crate) fn root(self) -> Self {
        Self(Uuid::from_u128(self.0.as_u128() & !0xff_ffff))
    }
}
