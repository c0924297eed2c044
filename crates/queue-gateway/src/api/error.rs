//! Why a call failed.

use std::fmt::{self, Display};

use queue_core::text::one_line;
use queue_core::{CallError, DropReason, Name};
use queue_tokio::StoreError;

use super::results;

results! {
    /// A JSON-RPC error.
    #[schemars(rename = "RpcError")]
    pub struct Error {
        pub code: i32,
        pub message: String,
        pub data: ErrorData,
    }

    pub struct ErrorData {
        /// A stable word, such as `denied`, `not_found`, `full`, `limit`, `store` or `too_late`.
        pub reason: Name,
        /// The call may have taken effect all the same.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub in_doubt: bool,
    }
}

impl Error {
    fn new(code: i32, reason: &'static str, message: impl Display) -> Self {
        let data = ErrorData { reason: Name::new_static(reason), in_doubt: false };
        Self { code, message: one_line(&message.to_string(), 1000), data }
    }

    pub(crate) fn parse(cause: impl Display) -> Self {
        Self::new(-32700, "parse", format_args!("this is not JSON: {cause}"))
    }

    pub(crate) fn invalid_request(message: impl Display) -> Self {
        Self::new(-32600, "invalid_request", message)
    }

    pub(crate) fn unknown_method(message: impl Display) -> Self {
        Self::new(-32601, "unknown_method", message)
    }

    pub(crate) fn invalid_params(message: impl Display) -> Self {
        Self::new(-32602, "invalid_params", message)
    }

    pub(crate) fn denied(message: impl Display) -> Self {
        Self::new(-32001, "denied", message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(-32002, "not_found", message)
    }

    pub(crate) fn refused(reason: &'static str, message: impl Display) -> Self {
        Self::new(-32003, reason, message)
    }

    pub(crate) fn busy(what: &str) -> Self {
        Self::new(-32004, "busy", format_args!("there are too many {what}"))
    }

    /// No gateway leads just now, or this one has just stopped leading.
    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(-32005, "unavailable", message)
    }

    pub(crate) fn in_doubt(mut self) -> Self {
        self.data.in_doubt = true;
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        let error = Self::refused(DropReason::Store.name(), &cause);
        if cause.may_be_stored() { error.in_doubt() } else { error }
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(reason) => Self::refused(reason.name(), reason),
            CallError::NoSuchReply => Self::not_found(error),
            _ => Self::refused("invalid", error),
        }
    }
}
