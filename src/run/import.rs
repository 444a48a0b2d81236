//! Reading what a config is imported from.

use std::path::Path;

use eksup_config::import::{Draft, Imported, eksctl};
use eksup_config::{ConfigError, Source};
use eksup_model::stack::Finding;

use super::input;
use crate::base::error::{Error, Result};
use crate::base::flags::Global;

pub async fn from_eksctl(flags: &Global, path: &Path) -> Result<Draft> {
    let bytes = (input::read(path).await).map_err(|cause| Error::unreadable(path, cause))?;
    let name = match path == Path::new("-") {
        true => "<stdin>".into(),
        false => path.to_string_lossy(),
    };
    let source = Source {
        name: &name,
        bytes: &bytes,
        base_dir: Path::new("."),
    };
    let (name, region) = (flags.name.as_deref(), flags.region.as_deref());
    Ok(eksctl::convert(source, name, region)?)
}

/// The file of a draft, which is known to load.
pub fn finish(draft: Draft) -> Result<Imported> {
    let finding = |error: ConfigError| {
        let message = format!(
            "eksup cannot express this: {}: {}",
            error.path, error.message
        );
        Finding::new(message, error.hint)
    };
    (draft.finish()).map_err(|errors| Error::Problems(errors.into_iter().map(finding).collect()))
}
