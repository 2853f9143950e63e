//! How [`Json`] travels to and from PostgreSQL.

use serde_json::value::RawValue;
use sqlx::{
    Decode, Encode, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef},
};

use crate::model::json::Json;

// Sent as text and cast in SQL. sqlx would send jsonb, which reorders keys and respells numbers.
impl Type<Postgres> for Json {
    fn type_info() -> PgTypeInfo {
        <str as Type<Postgres>>::type_info()
    }

    fn compatible(ty: &PgTypeInfo) -> bool {
        <RawValue as Type<Postgres>>::compatible(ty) || *ty == Self::type_info()
    }
}

impl Encode<'_, Postgres> for Json {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.text(), buffer)
    }
}

impl<'row> Decode<'row, Postgres> for Json {
    fn decode(value: PgValueRef<'row>) -> Result<Self, BoxDynError> {
        <Box<RawValue> as Decode<Postgres>>::decode(value).map(Self)
    }
}

impl PgHasArrayType for Json {
    fn array_type_info() -> PgTypeInfo {
        <String as PgHasArrayType>::array_type_info()
    }
}
