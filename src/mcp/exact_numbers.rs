//! rmcp holds each message as a tree, so long numbers are wrapped on their way in and unwrapped on their way out.

use std::borrow::Cow;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::long_numbers::{unwrapped, wrapped};

/// Only a tool's arguments, since rmcp reads the rest of a message itself.
pub fn wrap_arguments(message: Bytes) -> Bytes {
    #[derive(Deserialize)]
    struct Message<'a> {
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let Ok(Message { params: Params { arguments } }) = serde_json::from_slice(&message) else {
        return message;
    };
    let Cow::Owned(safe) = wrapped(arguments.get()) else { return message };
    let start = arguments.get().as_ptr().addr() - message.as_ptr().addr();
    [&message[..start], safe.as_bytes(), &message[start + arguments.get().len()..]].concat().into()
}

pub fn unwrap_message(message: Bytes) -> Vec<u8> {
    match str::from_utf8(&message).map(unwrapped) {
        Ok(Cow::Owned(exact)) => exact.into(),
        _ => message.into(),
    }
}
