//! The activity log: a masked summary of every call, and how it ended. It proves nothing, and
//! nothing waits for it.
//!
//! A call has a line for each thing that is learnt of it, and `read` folds those into one.

mod line;
mod log;
mod read;
mod summary;
#[cfg(test)]
mod tests;

pub use self::line::{Ending, Line, Lines, Record};
pub use self::log::Log;
pub use self::read::{latest, recent, since};
