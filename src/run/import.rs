//! Reading what a config is imported from.

use std::path::Path;

use eksup_config::import::{Draft, Imported, eksctl};
use eksup_config::{ConfigError, Source};
use eksup_engine::Class;
use eksup_model::makers::Maker;
use eksup_model::stack::Finding;

use super::context::Context;
use super::{input, session};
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

/// With the tool that seems to manage the cluster.
pub async fn from_cluster(context: &Context, cluster: &str) -> Result<(Draft, Maker)> {
    let name = context.flags.name.as_deref();
    if let Some(name) = name {
        input::named(name, None)?;
    }
    let aws = context.account(None, None).await?.environment(cluster);
    let read = async {
        let live = context.pace.retry(|| Box::pin(aws.live_cluster())).await;
        let live = live.map_err(|fault| match fault.class {
            Class::Denied => fault.with_hint(
                "allow that read; AWS's policy ReadOnlyAccess has all that `import` needs",
            ),
            _ => fault,
        })?;
        let kube = session::any_cluster(&aws);
        let inside = context.pace.retry(|| Box::pin(kube.in_cluster())).await;
        Ok((
            eksup_model::import::draft(&live, &inside, name),
            live.maker(),
        ))
    };
    context.until_stopped(read).await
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
