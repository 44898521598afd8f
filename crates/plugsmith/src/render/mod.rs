//! Reports as text, JSON, SARIF, Markdown and HTML.

mod device_code;
mod diagnostic;
mod fleet;
mod html;
mod json;
mod markdown;
mod sarif;
mod summary;
mod text;
mod words;

pub use fleet::{document, with_devices, with_notes};
pub use html::html;
pub use json::json;
pub use markdown::markdown;
pub use sarif::sarif;
pub use summary::Judged;
pub use text::{audit, condensed, report, table};
