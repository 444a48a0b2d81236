//! How plans, progress and results look. It is handed values, and never calls AWS.

mod attribution;
mod cost;
pub mod diagnosis;
pub mod document;
pub mod environments;
mod events;
pub mod expired;
mod field_text;
pub mod import;
mod markdown;
mod mermaid;
pub mod outputs;
mod plan_text;
pub mod progress;
pub mod prompt;
pub mod reference;
pub mod releases;
mod sections;
pub mod shapes;
pub mod sleep;
pub mod starter;
pub mod status;
pub mod summary;
mod table;
mod timeline;
mod timeline_svg;
pub mod view;
