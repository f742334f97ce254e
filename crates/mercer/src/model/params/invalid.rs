//! A parameter's value that is out of range.

use crate::error::Error;

/// Which parameter is out of range, and why. Each front end spells the name as its users typed it.
#[derive(Debug)]
pub struct InvalidParameter {
    /// The name of the field that holds the parameter.
    pub field: &'static str,
    /// What the message calls it, unless a front end has its own name.
    pub subject: &'static str,
    /// The rest of the message, such as "must be positive, not 0".
    pub problem: String,
}

pub type Validation = Result<(), InvalidParameter>;

/// Returns an [`InvalidParameter`] with a formatted problem unless the condition holds.
macro_rules! require {
    ($condition:expr, $field:ident as $subject:literal, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let (field, problem) = (stringify!($field), format!($($problem)+));
            return Err($crate::model::params::InvalidParameter { field, subject: $subject, problem });
        }
    };
}
pub(super) use require;

#[doc(hidden)]
impl From<InvalidParameter> for Error {
    fn from(invalid: InvalidParameter) -> Self {
        Self::Invalid(format!("{} {}", invalid.subject, invalid.problem))
    }
}
